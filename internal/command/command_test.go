package command

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"portico/internal/problem"
)

func bash(script string, timeout time.Duration) Cmd {
	return Cmd{Program: "bash", Stdin: []byte(script), Env: []string{"LC_ALL=C"}, Timeout: timeout}
}

func TestRun(t *testing.T) {
	t.Setenv("SECRET", "x")
	out, err := bash(`echo "[$SECRET]"; echo why >&2; exit 3`, time.Minute).Run(t.Context())
	if e, _ := errors.AsType[*Error](err); out.Stdout != "[]\n" || e == nil || !e.Started || e.Stopped || e.Error() != "why" {
		t.Errorf("a failure gave %+v, %#v", out, err)
	}
	_, err = bash("while :; do :; done", 50*time.Millisecond).Run(t.Context())
	if e, _ := errors.AsType[*Error](err); e == nil || !e.Stopped {
		t.Errorf("a hang gave %#v", err)
	}
	_, err = Cmd{Program: "/dev/null/program", Timeout: time.Minute}.Run(t.Context())
	if e, _ := errors.AsType[*Error](err); e == nil || e.Started {
		t.Errorf("a missing program gave %#v", err)
	}
}

func TestQuoteAgainstBash(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Split("a f 1 ' \" \\ $ ` ~ * ? [ ] { } , .. # ! = % ; & | < ( \n \r \t \x01 \x7f \xff é \u200b \u00a0 \ufffd 😀 if", " ")
	pieces = append(pieces, " ")
	words := make([]string, 3000)
	for i := range words {
		for range random.IntN(6) {
			words[i] += pieces[random.IntN(len(pieces))]
		}
	}
	line, err := Quote(words...)
	if err != nil {
		t.Fatal(err)
	}
	out, err := bash(`printf '%s\0' `+line, time.Minute).Run(t.Context())
	split, splitErr := Split(line)
	got := strings.Split(out.Stdout, "\x00")
	if err != nil || splitErr != nil || len(got) != len(words)+1 || len(split) != len(words) {
		t.Fatalf("bash gave %d words, %v; Split gave %d, %v", len(got)-1, err, len(split), splitErr)
	}
	for i, word := range words {
		if got[i] != word || split[i] != word {
			t.Fatalf("%q is %q in bash and %q in Split", word, got[i], split[i])
		}
	}
	if _, err := Quote("a\x00"); !problem.Is(err, "bad_words") {
		t.Errorf("a NUL gave %v", err)
	}
}

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		" ": nil, `a 'b c' "d \"e\"" f\ g ''`: {"a", "b c", `d "e"`, "f g", ""}, "a \\\n b\r\nc\n": {"a", "b", "c"},
		"~ *.txt {a,b} {1..999999999} a#b": {"~", "*.txt", "{a,b}", "{1..999999999}", "a#b"},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
	for _, line := range []string{"'a", "$HOME", `"$(id)"`, "`id`", "a; b", "a | b", "a > b", "--tag #1", "#1\nb", "a\x00b", strings.Repeat("$(", 1<<20)} {
		if got, err := Split(line); !problem.Is(err, "bad_words") {
			t.Errorf("%.40q: got %q, %v", line, got, err)
		}
	}
}

func FuzzWords(f *testing.F) {
	f.Add(`a 'b c' "d" $'\n' \~`)
	f.Fuzz(func(t *testing.T, s string) {
		words, _ := Split(s)
		words = append(words, s)
		if line, err := Quote(words...); err == nil && len(line) <= maxLine {
			if back, err := Split(line); err != nil || !slices.Equal(back, words) {
				t.Errorf("%q came back as %q, %v", words, back, err)
			}
		}
	})
}

func login(t *testing.T, profile string) ([]string, error) {
	t.Helper()
	shell, _ := exec.LookPath("bash")
	a := Account{Name: "u", Home: t.TempDir(), Shell: shell}
	if err := os.WriteFile(filepath.Join(a.Home, ".bash_profile"), []byte(profile), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoginEnv(t.Context(), a, []string{"KEPT"})
}

func TestLoginEnv(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	t.Setenv("PATH", os.Getenv("PATH")+":/leaked")
	t.Setenv("KEPT", "kept")
	const set = "export MINE=$'a\\nb'; module() { :; }; export -f module\n"
	for name, profile := range map[string]string{
		"chatty":               "printf 'X=1\\0banner'; trap 'echo chatter' DEBUG EXIT\n" + set,
		"redirects":            "exec >/dev/null; set -o noclobber\n" + set,
		"only for interactive": "[[ $- = *i* ]] || return\n" + set,
		"exits if interactive": "[[ $- = *i* ]] && exit\n" + set,
		"replaces the shell":   set + `exec "$SHELL" --norc`,
		"asks a question":      "read -rp 'Update? '\n" + set,
		"leaves a process":     "while echo noise; do sleep 0.1; done &\n" + set,
	} {
		t.Run(name, func(t *testing.T) {
			env, err := login(t, profile)
			all := strings.Join(env, "\n")
			if err != nil || Getenv(env, "MINE") != "a\nb" || Getenv(env, "KEPT") != "kept" || Getenv(env, "BASH_FUNC_module%%") == "" ||
				Getenv(env, "PWD") != "" || strings.Contains(all, "leaked") || strings.Contains(all, "chatter") || strings.Contains(all, "noise") {
				t.Errorf("got %q, %v", env, err)
			}
		})
	}
	if env, err := login(t, "exit"); !problem.Is(err, "login_failed") {
		t.Errorf("a shell that exits gave %q, %v", env, err)
	}
}

func TestOutsideJob(t *testing.T) {
	standIn := "/state/bin/" + strings.Repeat("0f", 16)
	for env, want := range map[string]string{
		"SLURM_CONF=/dev/null CUDA_VISIBLE_DEVICES=1":                                                   "SLURM_CONF=/dev/null CUDA_VISIBLE_DEVICES=1",
		"A=1 SLURM_JOB_ID=1 SLURM_MEM_PER_CPU=1 SRUN_X=1 SLURM_CONF=/c SLURM_CLUSTERS=w":                "A=1 SLURM_CONF=/c SLURM_CLUSTERS=w",
		"PORTICO_LOCAL_JOB=1.2 SLURM_CONF=/dev/null BASH_FUNC_srun%%=f PATH=/a:" + standIn + ":/bin":    "PATH=/a:/bin",
		"PORTICO_LOCAL_JOB=1.2 SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES= SLURM_CONF=/c BASH_FUNC_module%%=f": "SLURM_CONF=/c BASH_FUNC_module%%=f",
	} {
		if got := strings.Join(OutsideJob(strings.Fields(env)), " "); got != want {
			t.Errorf("%s: got %s, want %s", env, got, want)
		}
	}
}
