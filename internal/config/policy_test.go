package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestPolicyComesFromTheSitesFileAlone(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	t.Setenv("EMPTY", "")
	const own = "policy: {file_roots: [/]}\ndata_dir: /mine"
	home := t.TempDir()
	if err := os.CopyFS(filepath.Join(home, ".config", "portico"), os.DirFS(filepath.Dir(file(t, own)))); err != nil {
		t.Fatal(err)
	}
	for site, want := range map[string]string{
		"policy: {file_roots: ['~', /data]}": `true ["/home/u" "/data"]`,
		"policy: {file_roots: [$EMPTY/x]}":   `true [""]`,
		"policy: {file_roots: []}":           "true []",
		"keep_env: [A]":                      "false []",
		"":                                   "false []",
	} {
		for _, named := range []string{"", file(t, own)} {
			t.Setenv("PORTICO_CONFIG", named)
			s, err := load(file(t, site), home)
			if got := fmt.Sprintf("%t %q", s.Policy.FileRoots != nil, s.Policy.FileRoots); err != nil || got != want || s.DataDir != "/mine" {
				t.Errorf("%q with PORTICO_CONFIG=%s: got %s and %q, %v; want %s", site, named, got, s.DataDir, err, want)
			}
		}
	}
	if _, err := load(file(t, "policy: {file_root: [/data]}"), home); err == nil {
		t.Error("a misspelt policy was passed over, as PORTICO_CONFIG names another file")
	}
	if s, err := load(filepath.Join(home, "missing"), home); err != nil || s.Policy.FileRoots != nil {
		t.Errorf("with no site file: got %+v, %v", s.Policy, err)
	}
}

func TestAPathWithAMissingVariableIsEmpty(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	t.Setenv("VSC_DATA", "/data/u")
	t.Setenv("EMPTY", "")
	for written, want := range map[string]OptionalPath{
		"$VSC_DATA/x": "/data/u/x", "${VSC_DATA}2": "/data/u2", "~/x": "/home/u/x", "'~'": "/home/u", "/plain": "/plain", "$NO_SUCH_VARIABLE/x": "", "/scratch/$EMPTY": "",
	} {
		s, err := Read(file(t, "places:\n  - name: A\n    path: "+written))
		if err != nil || len(s.Places) != 1 || s.Places[0].Path != want {
			t.Errorf("%s: got %+v, %v; want %q", written, s.Places, err, want)
		}
	}
}

func TestABareTildeIsTheHome(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("data_dir: ~\npolicy: {file_roots: [~, /data]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Read(path)
	if err != nil || s.DataDir != "/home/ada" || !slices.Equal(s.Policy.FileRoots, []OptionalPath{"/home/ada", "/data"}) {
		t.Errorf("got %q and %q, %v", s.DataDir, s.Policy.FileRoots, err)
	}
}
