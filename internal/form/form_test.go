package form

import (
	"maps"
	"strings"
	"testing"

	"portico/internal/problem"
)

func TestValuesAreCheckedByType(t *testing.T) {
	count, rate := Field{Type: Integer, Min: "1", Max: "10"}, Field{Type: Number, Min: "0"}
	for _, c := range []struct {
		field                Field
		typed, want, refusal string
	}{
		{Field{Type: Text}, " $(reboot); 'a' ", "$(reboot); 'a'", ""},
		{Field{Type: Text}, "a\nb", "", "several lines"},
		{Field{Type: Text}, "a\x00", "", "not text"},
		{Field{Type: Lines}, strings.Repeat("x", MaxValue+1), "", "longer than 8 KB"},
		{Field{Type: Lines}, " a\r\nb\r\n", " a\nb\n", ""},
		{count, "010", "10", ""},
		{count, "", "", ""},
		{count, "11", "", "from 1 to 10"},
		{count, "1.0", "", "not a whole number"},
		{rate, "1e-3", "1e-3", ""},
		{rate, "0,5", "", "no commas"},
		{rate, "NaN", "", "not a number"},
		{rate, "-1", "", "from 0 up"},
		{Field{Type: Checkbox}, "Yes", "1", ""},
		{Field{Type: Checkbox}, "", "0", ""},
		{Field{Type: Checkbox}, "maybe", "", "neither"},
		{Field{Type: Choice, Options: []string{"a", "b"}}, "c", "", "Choose from a and b"},
	} {
		got, err := c.field.Parse(c.typed)
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%.20q as %s gave %q, %v", c.typed, c.field.Type, got, err)
		}
	}
}

func TestUnusableFormsAreRefused(t *testing.T) {
	for words, fields := range map[string][]Field{
		"has no name":       {{}},
		"variable's name":   {{Name: "a-b"}},
		"such as MY_PATH":   {{Name: "PATH"}},
		"SBATCH_ACCOUNT":    {{Name: "SBATCH_ACCOUNT"}},
		"Two fields":        {{Name: "A"}, {Name: "A"}},
		"unknown type":      {{Name: "A", Type: "colour"}},
		"choice and option": {{Name: "A", Type: Choice}},
		"is not a number":   {{Name: "A", Min: "1"}},
		"no commas":         {{Name: "A", Type: Number, Max: "1,000"}},
		"above its max":     {{Name: "A", Type: Number, Min: "2", Max: "1"}},
		"default does not":  {{Name: "A", Options: []string{"x"}, Default: "y"}},
		"the most is 100":   make([]Field, MaxFields+1),
	} {
		if err := (&Form{Fields: fields}).Check(); !problem.Is(err, "bad_form") || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestValuesFollowTheFormUntilTheyAreSet(t *testing.T) {
	f := Form{Fields: []Field{{Name: "IN", Required: true}, {Name: "N", Type: Integer, Default: "5"}}}
	if err := f.Check(); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Variables(nil); !problem.Is(err, "value_required") || problem.From(err).Field != "value-IN" {
		t.Errorf("with no values: %v", err)
	}
	if _, err := f.Set(nil, map[string]string{"in": "x"}); err == nil || !strings.Contains(err.Error(), "nearest is IN") {
		t.Errorf("with a wrong name: %v", err)
	}
	stored, _ := f.Set(map[string]string{"GONE": "x"}, map[string]string{"IN": "a", "N": "5"})
	f.Fields[1].Default = "7"
	if got, err := f.Variables(stored); !maps.Equal(got, map[string]string{"IN": "a", "N": "7"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"+007", "1e400", "a\r\r\nb", " on "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, kind := range types {
			field := Field{Type: Type(kind), Options: []string{"on"}}
			if once, err := field.Parse(typed); err == nil {
				if twice, err := field.Parse(once); err != nil || twice != once {
					t.Errorf("%q as %s gave %q, then %q, %v", typed, kind, once, twice, err)
				}
			}
		}
	})
}
