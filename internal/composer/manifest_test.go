package composer

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"portico/internal/problem"
)

const plainManifest = "name: Café 2.10\nhost: wice\nscript: run.sh\nnotes: yes\n"

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainManifest)
	for name, data := range map[string]string{
		"plain":        plainManifest,
		"Windows":      "\ufeff" + strings.ReplaceAll(plainManifest, "\n", "\r\n"),
		"UTF-16":       utf16,
		"repeated key": "---\nname: old\n" + plainManifest + "...\n",
		"symbols":      ":name: Café 2.10\nHost: ' wice'\n:script: run.sh\nnotes: |\n  yes\n",
	} {
		m, err := parseManifest("m", []byte(data))
		equal(t, name, [4]string{m.name, m.host, m.script, m.notes}, [4]string{"Café 2.10", "wice", "run.sh", "yes"})
		if err != nil || m.warnings != nil {
			t.Errorf("%s: %v %v", name, err, m.warnings)
		}
	}
	for _, data := range []string{"name:x", "- name: x", "name: [a]", "name: a: b", "name: a\n---\nname: b", "name: caf\xe9"} {
		if _, err := parseManifest("m", []byte(data)); !problem.Is(err, "bad_manifest") {
			t.Errorf("%q gave %v", data, err)
		}
	}
}

func TestRewritingAManifestKeepsTheRest(t *testing.T) {
	m, err := parseManifest("m", []byte("# for the course\n\nname: old # shown\nicon: atom\nscrypt: x\n"))
	must(t, err)
	has(t, m.warnings[1], "line 5", `nearest known key is "script"`)
	m.name = "no"
	data, err := m.encode()
	must(t, err)
	has(t, string(data), "# for the course", `name: "no" # shown`, "icon: atom")
}

func TestAFormsFaultsNameTheirLine(t *testing.T) {
	_, err := parseForm("form.yml", []byte("fields:\n- name: A\n  defaults: 1\n"))
	has(t, refusal(t, err, "bad_form"), "form.yml, line 3", `"default"`)
	_, err = parseForm("form.yml", []byte("fields:\n- name:\u00a0A\n  type: text\n"))
	has(t, refusal(t, err, "bad_form"), "no-break spaces")
	f, err := parseForm("form.yml", []byte("fields:\n- {name: V, options: [3.10, no], default: 3.10, required: yes}\n"))
	must(t, err)
	equal(t, "the field", f.Fields[0].Default+" "+f.Fields[0].Options[1], "3.10 no")
	_, err = parseForm("form.yml", []byte(ExampleForm))
	must(t, err)
}

func FuzzManifest(f *testing.F) {
	f.Add(plainManifest, "a\n b\n")
	f.Add("name: &a x\nother: *a\n", ": #")
	f.Add(ExampleForm, "")
	f.Fuzz(func(t *testing.T, data, notes string) {
		_, _ = parseForm("f", []byte(data))
		m, err := parseManifest("m", []byte(data))
		if err != nil {
			return
		}
		m.notes = strings.TrimSpace(strings.ToValidUTF8(notes, ""))
		written, err := m.encode()
		if err != nil {
			return
		}
		again, err := parseManifest("m", written)
		must(t, err)
		equal(t, "read again", [2]string{again.name, again.notes}, [2]string{m.name, m.notes})
	})
}
