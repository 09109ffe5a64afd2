package composer

import (
	"errors"
	"os"
	"testing"
	"time"

	"portico/internal/jobs"
	"portico/internal/paths"
	"portico/internal/sched"
	"portico/internal/text"
)

func TestOnlyTheFolderMadeForADraftIsDeleted(t *testing.T) {
	w := newWorld(t)
	s, ctx := w.open(), t.Context()
	d, project := w.draft(s, From{}), w.write(w.home+"/project/thesis", "years")
	copied := w.draft(s, From{Draft: d.Number})
	template, err := s.CreateTemplate(ctx, NewTemplate{From: From{Draft: d.Number}})
	must(t, err)
	equal(t, "a template has no marker", dangles(template.Dir+"/"+markerFile), true)
	must(t, s.checkMarked(copied))
	_, err = s.RemoveDraft(ctx, copied.Number, false)
	must(t, err)

	must(t, os.Rename(d.Dir, project+"/1"))
	for _, dir := range []string{project, copied.Dir} {
		must(t, s.ChangeDraft(ctx, d.Number, Change{Dir: &dir}))
		_, err = s.RemoveDraft(ctx, d.Number, true)
		has(t, refusal(t, err, "not_made_for_draft"), dir, "Files")
	}
	must(t, s.ChangeDraft(ctx, d.Number, Change{Dir: new(project + "/1")}))
	_, err = s.RemoveDraft(ctx, d.Number, true)
	must(t, err)
	equal(t, "only its own folder went", dangles(project+"/1") && !dangles(project+"/thesis"), true)
}

func TestFilesStayWhileAJobMayNeedThem(t *testing.T) {
	for _, below := range []string{"", "/sub"} {
		w := newWorld(t)
		d := w.draft(w.open(), From{})
		w.queue = []sched.Job{{ID: "7", User: "alice", State: sched.Running, Workdir: text.Raw(d.Dir + below), Submitted: time.Now().Add(-time.Hour)}}
		_, err := w.open().RemoveDraft(t.Context(), d.Number, true)
		has(t, refusal(t, err, "draft_active"), "Job 7")
	}
	w := newWorld(t)
	w.down = errors.New("no answer")
	_, err := w.open().RemoveDraft(t.Context(), w.draft(w.open(), From{}).Number, true)
	refusal(t, err, "jobs_unknown")
}

func TestRemovingATemplateTakesNothingElse(t *testing.T) {
	w := newWorld(t)
	s, ctx := w.open(), t.Context()
	w.write(s.TemplatesDir()+"/u/manifest.yml", "name: site/old")
	w.write(s.TemplatesDir()+"/a/manifest.yml", "name: Twin")
	w.write(s.TemplatesDir()+"/b/manifest.yml", "name: twin")
	_, err := s.RemoveTemplate(ctx, "site/old")
	refusal(t, err, "no_such_template")
	_, err = s.RemoveTemplate(ctx, "twin")
	has(t, refusal(t, err, "ambiguous_template"), "my/a", "my/b")

	d := w.draft(s, From{})
	must(t, os.Rename(d.Dir, s.TemplatesDir()+"/u/1"))
	must(t, os.Symlink(s.TemplatesDir()+"/u/1", d.Dir))
	_, err = s.RemoveTemplate(ctx, "my/u")
	has(t, refusal(t, err, "holds_draft"), "draft 1")
}

func TestACopyHasItsOwnScriptAndNamesItsLinks(t *testing.T) {
	for _, absolute := range []bool{true, false} {
		w := newWorld(t)
		dir, target := w.write(w.home+"/job/data", ""), "../shared.sh"
		if w.write(w.home+"/shared.sh", "true"); absolute {
			target = w.home + "/shared.sh"
		}
		for name, to := range map[string]string{"run.sh": target, "near": "data", "lost": "../shared.sh", "far": dir + "/data"} {
			must(t, os.Symlink(to, dir+"/"+name))
		}
		d := w.draft(w.open(), From{Dir: dir})
		script, err := os.ReadFile(d.Dir + "/run.sh")
		must(t, err)
		equal(t, "the script", string(script)+" "+paths.Resolved(d.Dir+"/run.sh"), "true "+d.Dir+"/run.sh")
		equal(t, "notes", len(d.Notes), 2)
		has(t, d.Notes[0], `nowhere in the copy: "lost".`)
		has(t, d.Notes[1], `originals: "far".`)
	}
}

func TestAKeyHoldsForOneRequestWhileItsCopyExists(t *testing.T) {
	w := newWorld(t)
	s, ctx := w.open(), t.Context()
	_, err := s.CreateDraft(ctx, NewDraft{Key: "k"})
	must(t, err)
	_, err = s.CreateDraft(ctx, NewDraft{Key: "k", Change: Change{Name: new("other")}})
	refusal(t, err, jobs.KeyReused)
	_, err = w.open().RemoveDraft(ctx, 1, false)
	must(t, err)
	d, err := s.CreateDraft(ctx, NewDraft{Key: "k"})
	must(t, err)
	equal(t, "the number", d.Number, 2)
	for range 2 {
		made, err := s.CreateTemplate(ctx, NewTemplate{Key: "k"})
		must(t, err)
		_, err = s.RemoveTemplate(ctx, made.ID())
		must(t, err)
	}
}

func TestACopyOfABuiltInTemplateHasNoOtherScript(t *testing.T) {
	_, err := newWorld(t).open().CreateTemplate(t.Context(), NewTemplate{TemplateChange: TemplateChange{Script: new("nope.sh")}})
	refusal(t, err, "no_script")
}
