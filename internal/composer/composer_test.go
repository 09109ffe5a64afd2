package composer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"portico/internal/files"
	"portico/internal/jobs"
	"portico/internal/paths"
	"portico/internal/problem"
	"portico/internal/resources"
	"portico/internal/sched"
	"portico/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

func refusal(t *testing.T, err error, code string) string {
	t.Helper()
	if !problem.Is(err, code) {
		t.Fatalf("got %v, want the problem %s", err, code)
	}
	return err.Error()
}

// A stage has hardware and a past that the real schedulers of a test cannot have.
type stage struct {
	sched.Scheduler
	machines sched.Cluster
	queue    []sched.Job
	down     error
}

func (*stage) Traits() sched.Traits                             { return sched.Traits{Poll: time.Minute} }
func (s *stage) Cluster(context.Context) (sched.Cluster, error) { return s.machines, nil }
func (s *stage) Queue(context.Context, bool) ([]sched.Job, error) {
	return slices.Clone(s.queue), s.down
}
func (s *stage) Jobs(_ context.Context, ids []sched.ID) ([]sched.Job, error) {
	return slices.DeleteFunc(slices.Clone(s.queue), func(j sched.Job) bool { return !slices.Contains(ids, j.ID) }), nil
}

type world struct {
	stage
	t          *testing.T
	home, site string
	roots      []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, home: paths.Resolved(t.TempDir()), site: paths.Resolved(t.TempDir())}
	w.add(sched.Partition{Name: "batch", Default: true}, 64*resources.GB, 0)
	return w
}

func (w *world) add(p sched.Partition, memory resources.Size, gpus int) {
	node := sched.Node{Name: p.Name, Partitions: []string{p.Name}, CPUs: 8, Memory: memory}
	if gpus > 0 {
		node.GPUs = []sched.GPUStock{{Total: gpus}}
	}
	w.machines.Partitions, w.machines.Nodes = append(w.machines.Partitions, p), append(w.machines.Nodes, node)
}

// open is the composer of one more process.
func (w *world) open() *Service {
	dir := state.Dir(w.home + "/.state")
	o := files.Options{Home: w.home, State: dir, Confined: w.roots != nil, Roots: w.roots}
	c := Config{Files: files.New(o), State: dir, DataDir: w.home + "/portico", TemplateDirs: []string{w.site, w.site + "/none"}}
	o.Roots = append([]string{w.site}, w.roots...)
	c.SiteFiles = files.New(o)
	c.Jobs = jobs.New(jobs.Options{
		User: "alice", Home: w.home, State: dir, LoginEnv: func(context.Context) ([]string, error) { return nil, nil },
		Find: func(context.Context) (jobs.Site, error) {
			return jobs.Site{Default: "c", Backends: []jobs.Backend{{Name: "c", Scheduler: &w.stage}}}, nil
		},
	})
	return New(c)
}

func (w *world) write(path, content string) string {
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.WriteFile(path, []byte(content), 0o644))
	return filepath.Dir(path)
}

func (w *world) draft(s *Service, from From) Draft {
	w.t.Helper()
	d, err := s.CreateDraft(w.t.Context(), NewDraft{From: from})
	must(w.t, err)
	return d
}

func TestBuiltInTemplatesFitTheCluster(t *testing.T) {
	w := newWorld(t)
	_, err := w.open().CreateDraft(t.Context(), NewDraft{From: From{Template: "gpu"}})
	has(t, refusal(t, err, "no_gpus"), "c has no GPUs")
	has(t, w.draft(w.open(), From{Template: "bigmem"}).Notes[0], "no big-memory partition")

	w.add(sched.Partition{Name: "shut", Closed: true}, 4*resources.TB, 0)
	w.add(sched.Partition{Name: "fat"}, 100*resources.GB+7*resources.MB, 0)
	w.add(sched.Partition{Name: "accel", Limits: sched.Limits{Time: 10 * time.Minute, CPUs: 1}}, 2*resources.TB, 4)
	for name, want := range map[string]string{
		"cpu":    "map[cpus:1 memory:1G time:30m]",
		"gpu":    "map[cpus:1 gpus:1 memory:4G partition:accel time:10m]",
		"bigmem": "map[cpus:1 memory:100G partition:fat time:30m]",
	} {
		s := w.open()
		shown, err := s.Template(t.Context(), name, "")
		must(t, err)
		equal(t, name, fmt.Sprint(shown.Fit.Request.Values()), want)
		d, err := s.Draft(t.Context(), w.draft(s, From{Template: name}).Number)
		if err != nil || d.Trouble != nil || d.Plan.Name != shown.Name {
			t.Errorf("a draft of %s: %v, %v, %+v", name, err, d.Trouble, d.Plan)
		}
	}
}

func TestBrokenTemplatesBreakNoList(t *testing.T) {
	w := newWorld(t)
	w.write(w.site+"/default/a.sh", "true")
	w.write(w.site+"/default/b.sh", "#SBATCH -c 2\ntrue")
	w.write(w.site+"/default/manifest.yml", "host: owens")
	w.write(w.site+"/escape/manifest.yml", "script: ../default/a.sh")
	w.write(w.site+"/garbled/manifest.yml", "\tname: [")
	w.write(w.site+"/pipe/a.sh", "true")
	must(t, syscall.Mkfifo(w.site+"/pipe/manifest.yml", 0o644))
	must(t, os.Symlink("loop", w.site+"/loop"))
	w.write(w.site+"/README", "not a template")
	s := w.open()
	var got []string
	for _, template := range s.Templates(t.Context()).Templates[:5] {
		if got = append(got, template.Folder); template.Trouble != nil {
			got = append(got, template.Trouble.Code)
		}
	}
	slices.Sort(got)
	equal(t, "the list", strings.Join(got, " "), "bad_manifest bad_script default escape garbled loop not_a_file not_a_folder pipe")
	_, err := s.CreateDraft(t.Context(), NewDraft{From: From{Template: "site/garbled"}})
	refusal(t, err, "bad_manifest")
	d := w.draft(s, From{})
	equal(t, "the script", d.Script, "b.sh")
	has(t, d.Notes[0], `"owens"`)
}

func TestNumbersAreUniqueAndNeverReused(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/portico/drafts/3/left", "")
	numbers := make([]int, 8)
	var group sync.WaitGroup
	for i := range numbers {
		group.Go(func() {
			d, _ := w.open().CreateDraft(t.Context(), NewDraft{})
			numbers[i] = d.Number
		})
	}
	group.Wait()
	slices.Sort(numbers)
	equal(t, "the numbers", fmt.Sprint(numbers), "[4 5 6 7 8 9 10 11]")
	s := w.open()
	_, err := s.RemoveDraft(t.Context(), 11, true)
	must(t, err)
	for range 2 {
		d, err := s.CreateDraft(t.Context(), NewDraft{Key: "one click"})
		must(t, err)
		equal(t, "the next", d.Number, 12)
	}
	w.write(s.records().Path("10"), "{")
	list, err := s.Drafts(t.Context(), Query{Before: 12, Limit: 2})
	must(t, err)
	equal(t, "a page", fmt.Sprintln(list.Total, list.Next, list.Drafts[0].Trouble.Code, list.Drafts[1].Name), "8 9 damaged_record CPU job\n")
}

func TestCopiesOfFolders(t *testing.T) {
	w := newWorld(t)
	s, ctx := w.open(), t.Context()
	dir := w.write(w.home+"/a \xff\n/run.sh", "true")
	w.write(w.home+"/shared.yml", "name: shared")
	must(t, os.Symlink(w.home+"/shared.yml", dir+"/manifest.yml"))
	must(t, syscall.Mkfifo(dir+"/pipe", 0o644))
	must(t, os.Symlink(dir, w.home+"/link"))
	n := NewTemplate{From: From{Dir: "link"}, TemplateChange: TemplateChange{Name: new("../My Fit")}}
	made, err := s.CreateTemplate(ctx, n)
	must(t, err)
	equal(t, "the template", made.ID()+" "+made.Name+" "+made.Script, "my/my-fit ../My Fit run.sh")
	has(t, made.Warnings[0], "pipe")
	original, _ := os.ReadFile(w.home + "/shared.yml")
	equal(t, "the linked manifest", string(original), "name: shared")
	_, err = s.CreateTemplate(ctx, n)
	refusal(t, err, "template_exists")

	for _, from := range []string{"~", "/", "portico", "portico/drafts/.."} {
		_, err = s.CreateDraft(ctx, NewDraft{From: From{Dir: from}})
		refusal(t, err, "into_itself")
	}
	must(t, os.Truncate(dir+"/run.sh", int64(2*LargeBytes)))
	_, err = s.CreateDraft(ctx, NewDraft{From: From{Dir: dir}})
	has(t, refusal(t, err, TooLarge), "3 items, 2 GB")
}

func TestTheSitesRootsHold(t *testing.T) {
	w := newWorld(t)
	w.roots = []string{w.home}
	outside := w.write(t.TempDir()+"/secret.sh", "true")
	must(t, os.Chmod(w.write(w.site+"/course/run.sh", "true")+"/run.sh", 0o444))
	must(t, os.Symlink(outside, w.home+"/link"))
	s, ctx := w.open(), t.Context()
	d := w.draft(s, From{Template: "site/course"})
	info, err := os.Stat(d.Dir + "/run.sh")
	must(t, err)
	equal(t, "the copy can be edited", info.Mode()&0o200, 0o200)

	_, err = s.Inspect(ctx, From{Dir: outside}, "")
	refusal(t, err, "outside_roots")
	_, err = s.Inspect(ctx, From{Dir: "link"}, "")
	refusal(t, err, "not_a_folder")
	refusal(t, s.ChangeDraft(ctx, d.Number, Change{Dir: &outside}), "outside_roots")
	must(t, os.Symlink(outside+"/secret.sh", d.Dir+"/other.sh"))
	refusal(t, s.ChangeDraft(ctx, d.Number, Change{Script: new("other.sh")}), "outside_roots")
	_, err = s.RemoveTemplate(ctx, "site/course")
	refusal(t, err, "not_your_template")
}

func TestADraftIsPointedOnlyAtAFolderOfItsOwn(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	first, second := w.draft(s, From{}), w.draft(s, From{})
	linked := w.write(w.home+"/linked/sub/a.sh", "true")
	own := w.write(s.TemplatesDir()+"/u/sub/a.sh", "true")
	must(t, os.Symlink(filepath.Dir(linked), s.TemplatesDir()+"/linked"))
	inside := []string{linked, own, w.write(second.Dir+"/sub/a", ""), w.write(w.site+"/course/a.sh", "true"), ".state/drafts"}
	for _, dir := range append(inside, "", "portico/drafts", ".state", second.Dir) {
		refusal(t, s.ChangeDraft(t.Context(), first.Number, Change{Dir: &dir}), "not_its_own_folder")
	}
}

func TestALaterJobWithARunsNumberIsNotThatRun(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	d := w.draft(s, From{})
	for i, state := range []sched.State{sched.Running, sched.Running, sched.Succeeded} {
		old := sched.Job{ID: sched.ID(strconv.Itoa(i + 1)), Tag: "old", State: state, Submitted: time.Now().Add(-400 * resources.Day)}
		must(t, s.storeRun(d.Number, jobs.Row{Job: &old, Cluster: "c"}))
	}
	w.queue = []sched.Job{{ID: "1", Tag: "new", User: "alice", State: sched.Running, Submitted: time.Now()}}
	stopped, err := s.Stop(t.Context(), d.Number)
	must(t, err)
	equal(t, "jobs cancelled", len(stopped), 0)
	shown, err := w.open().Draft(t.Context(), d.Number)
	must(t, err)
	equal(t, "the runs", fmt.Sprint([]sched.State{shown.Runs[0].State, shown.Runs[1].State, shown.Runs[2].State}), "[succeeded unknown unknown]")
}

func BenchmarkFirstPageOfAThousandDrafts(b *testing.B) {
	w := &world{home: b.TempDir()}
	s := w.open()
	for n := range 1000 {
		if err := s.store(Draft{Number: n + 1, Dir: w.home}); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if list, err := s.Drafts(b.Context(), Query{Limit: 50}); len(list.Drafts) != 50 {
			b.Fatal(err)
		}
	}
}
