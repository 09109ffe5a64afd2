package local

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"syscall"
	"time"
)

// scriptNote names the file that says which process runs a job's script.
func scriptNote(number string) string { return number + ".script" }

func (s store) noteScript(number string, script identity) {
	if path, err := s.runtimePath(scriptNote(number)); err == nil {
		note, _ := json.Marshal(script)
		_ = os.WriteFile(path, note, 0o600) // without it, strays are still found by their mark
	}
}

// endStrays kills what a dead keeper left running: the script, every process
// with the job's mark, and their children and sessions.
func (s store) endStrays(r run) {
	if r.Keeper.Boot != bootID() {
		return
	}
	var script identity
	if path, err := s.runtimePath(scriptNote(r.Number)); err == nil {
		note, _ := os.ReadFile(path)
		_ = json.Unmarshal(note, &script)
	}
	// All are stopped before any is killed, as a death would cut the trail to its children.
	found := map[identity]bool{}
	for range 100 {
		fresh := slices.DeleteFunc(strays(r.Keeper, script), func(p process) bool { return found[p.identity] })
		if len(fresh) == 0 {
			break
		}
		for _, p := range fresh {
			p.signal(syscall.SIGSTOP)
			found[p.identity] = true
		}
	}
	for p := range found {
		p.signal(syscall.SIGKILL)
	}
	// Their memory and GPUs are free only when they have gone.
	deadline := time.Now().Add(grace)
	for p := range found {
		for !p.gone() && time.Now().Before(deadline) {
			time.Sleep(tick)
		}
	}
}

func strays(keeper, script identity) (found []process) {
	mark := []byte("\x00" + markVariable + "=" + keeper.mark() + "\x00")
	var others []process
	for _, pid := range processIDs() {
		p, err := readProcess(pid)
		// A dispatcher that the job's own `portico submit` started must spare itself.
		if err != nil || p.Start < keeper.Start || pid == os.Getpid() {
			continue
		}
		env, _ := os.ReadFile(procPath(pid, "environ"))
		if p.identity == script || bytes.Contains(append([]byte{0}, env...), mark) {
			found = append(found, p)
		} else {
			others = append(others, p)
		}
	}
	// The script led a new session, so only the job's processes share one with it or its descendants.
	for i := 0; i < len(found); i++ {
		relative := found[i]
		others = slices.DeleteFunc(others, func(p process) bool {
			related := p.parent == relative.PID || p.session == relative.session
			if related {
				found = append(found, p)
			}
			return related
		})
	}
	return found
}
