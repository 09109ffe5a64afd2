package command

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"portico/internal/problem"
)

// siteVariables are those that sites set in sshd or PAM, where a login shell
// alone would not get them. They are the only ones taken from this process.
var siteVariables = []string{"SLURM_CONF", "SLURM_CONF_SERVER", "MODULEPATH", "LANG"}

const loginTimeout = 15 * time.Second

// LoginEnv returns the environment that the user has after logging in: it runs
// their shell's start-up files from a bare one. keep names more variables to
// take from this process.
func LoginEnv(ctx context.Context, a Account, keep []string) ([]string, error) {
	seed := []string{
		"HOME=" + a.Home, "USER=" + a.Name, "LOGNAME=" + a.Name, "SHELL=" + a.Shell,
		"PATH=/usr/local/bin:/usr/bin:/bin", "TERM=dumb",
	}
	seed = append(seed, pamEnvironment("/etc/environment")...)
	for _, name := range slices.Concat(siteVariables, keep) {
		if value, ok := os.LookupEnv(name); ok {
			seed = append(seed, name+"="+value)
		}
	}
	dir := a.Home
	if _, err := os.Stat(dir); err != nil {
		dir = "/"
	}
	// Start-up files may print anything, so the answer stands between two marks.
	mark := rand.Text()
	script := "echo " + mark + "; /usr/bin/env -0; echo " + mark
	var cause error
	// Much of ~/.bashrc runs only in an interactive shell, as a login is. But some
	// of those files replace the shell or wait for a terminal; then do without.
	for _, args := range [][]string{{"-i", "-c", script}, {"-c", script}} {
		out, err := Cmd{Program: a.Shell, Argv0: "-" + filepath.Base(a.Shell), Args: args, Env: seed, Dir: dir, Timeout: loginTimeout}.Run(ctx)
		if parts := strings.Split(out.Stdout, mark+"\n"); len(parts) == 3 {
			return slices.DeleteFunc(strings.Split(parts[1], "\x00"), func(entry string) bool {
				name, _, ok := strings.Cut(entry, "=")
				return !ok || slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name)
			}), nil
		}
		cause = err
	}
	return nil, problem.New(problem.Refused, "login_failed", "Your login shell (%s) ended or hung before it could report its environment.", a.Shell).
		Then("Look for `exit`, `exec` or a slow command in its start-up files, such as ~/.bashrc and ~/.profile.").Because(cause)
}

// pamEnvironment reads the NAME=value lines that pam_env gives every login.
func pamEnvironment(path string) (env []string) {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if ok && name != "" && !strings.ContainsAny(name, "# \t") {
			env = append(env, name+"="+strings.Trim(value, `"'`))
		}
	}
	return env
}

// OutsideJob returns env without the variables that describe a job which this
// process runs in. A new job would inherit them, and its srun would obey them.
func OutsideJob(env []string) []string {
	if Getenv(env, "SLURM_JOB_ID") == "" {
		return env
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch name {
		case "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_MPI_TYPE":
			return false
		case "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "SLURMD_NODENAME":
			return true
		}
		return strings.HasPrefix(name, "SLURM_") || strings.HasPrefix(name, "SRUN_")
	})
}
