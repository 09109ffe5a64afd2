package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"portico/testbed"
)

func TestMain(m *testing.M) {
	defer testbed.Close()
	m.Run()
}

// TestScripts runs each transcript as a new user of a machine with no scheduler.
// `portico` must succeed; `portico-exits N` must end with that status.
func TestScripts(t *testing.T) {
	binary := testbed.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			user := testbed.Local(env.T().(testing.TB))
			files, err := os.ReadDir(env.WorkDir)
			for _, file := range files {
				if data, err := os.ReadFile(env.WorkDir + "/" + file.Name()); err == nil {
					user.Write(file.Name(), string(data))
				}
			}
			env.Values["user"] = user
			env.Setenv("HOME", user.Home)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"portico":       func(ts *testscript.TestScript, _ bool, args []string) { run(ts, binary, "0", args) },
			"portico-exits": func(ts *testscript.TestScript, _ bool, args []string) { run(ts, binary, args[0], args[1:]) },
		},
	})
}

func run(ts *testscript.TestScript, binary, status string, args []string) {
	cmd := ts.Value("user").(*testbed.User).Command(binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(ts.Getenv("STDIN")), ts.Stdout(), ts.Stderr()
	_ = cmd.Run()
	if got := cmd.ProcessState.String(); got != "exit status "+status {
		ts.Fatalf("got %s, want %s", got, status)
	}
}
