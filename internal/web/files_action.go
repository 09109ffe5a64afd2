package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"portico/internal/command"
	"portico/internal/files"
	"portico/internal/paths"
	"portico/internal/problem"
	"portico/internal/text"
	"portico/internal/ui"
)

const (
	// quickOperation is how long a form waits, so that short work is done when the folder is shown again.
	quickOperation = 300 * time.Millisecond
	// countingTime is how long a confirmation may spend on counting what goes.
	countingTime = 700 * time.Millisecond
)

// fileForm is an action on a folder or on some files in it. Its hidden fields
// are percent-encoded, since a form cannot carry every byte that a name can.
type fileForm struct {
	values url.Values
	action string
	dir    string
	paths  []string

	subject string
	trouble *problem.Error
	// These are filled in for the forms that show them.
	size    files.Amount
	counted bool
	folders []files.Entry
	places  []files.Place
	first   files.Entry
	groups  []string
}

func decoded(s string) string {
	raw, _ := url.PathUnescape(s) // a page never sends what cannot be read
	return raw
}

func (p *pages) fileForm(r *http.Request) (fileForm, error) {
	f := fileForm{values: r.Form, action: r.Form.Get("action"), dir: p.Files.Abs(decoded(r.Form.Get("dir")))}
	// One field holds many names, as a form may have only so many fields.
	for encoded := range strings.FieldsSeq(strings.Join(r.Form["chosen"], " ")) {
		name := decoded(encoded)
		if !filepath.IsLocal(name) || filepath.Clean(name) == "." {
			return f, problem.New(problem.Malformed, "bad_path", "%q is not the name of something in this folder.", encoded).Then("Load the page again.")
		}
		f.paths = append(f.paths, filepath.Join(f.dir, name))
	}
	if only := r.Form.Get("only"); only != "" {
		f.paths = []string{filepath.Join(f.dir, only)}
	}
	f.subject = p.Files.Subject(f.paths)
	return f, nil
}

// destination is the folder that was clicked, typed, or left as it was shown.
func (f fileForm) destination() string {
	shown := cmp.Or(decoded(f.values.Get("to_shown")), f.dir)
	if clicked := f.values.Get("browse"); clicked != "" {
		return decoded(clicked)
	}
	switch typed := f.values.Get("to"); {
	case typed == "" || typed == text.Line(shown):
		return shown
	case filepath.IsAbs(typed) || paths.UnderHome(typed):
		return typed
	default:
		return filepath.Join(f.dir, typed)
	}
}

func (f fileForm) input(name, label, initial, hint string) ui.Input {
	in := ui.Input{Name: name, Label: label, Value: initial, Hint: hint}
	if f.values.Has(name) {
		in.Value = f.values.Get(name)
	}
	return in
}

func (p *pages) askAboutFiles(w http.ResponseWriter, r *http.Request) error {
	f, err := p.fileForm(r)
	return p.drawFileForm(w, r, f, err)
}

func (p *pages) drawFileForm(w http.ResponseWriter, r *http.Request, f fileForm, refusal error) error {
	ctx := r.Context()
	if _, onFiles := fileVerbs[f.action]; refusal == nil && onFiles && len(f.paths) == 0 {
		refusal = problem.New(problem.Malformed, "nothing_chosen", "No file is ticked.").Then("Tick one or more, and try again.")
	} else if refusal == nil && f.action == "rename" && len(f.paths) > 1 {
		refusal = problem.New(problem.Malformed, "one_name", "Only one thing can be renamed at a time.").Then("Tick just one.")
	}
	if len(f.paths) > 0 {
		f.first, _ = p.Files.Stat(ctx, f.paths[0])
	}
	switch f.action {
	case "delete":
		counting, cancel := context.WithTimeout(ctx, countingTime)
		defer cancel()
		var err error
		f.size, f.counted, err = p.Files.Measure(counting, f.paths...)
		refusal = cmp.Or(refusal, err)
	case "copy", "move":
		to := p.Files.Abs(f.destination())
		f.values.Set("to", text.Line(to))
		f.values.Set("to_shown", text.Encode(to))
		f.places = p.Files.AllPlaces()
		list, _ := p.Files.List(ctx, files.Query{Path: to, Natural: true, Limit: filesPerBlock})
		for _, entry := range list.Entries {
			if entry.Leads == files.Folder {
				f.folders = append(f.folders, entry)
			}
		}
	case "access":
		f.groups = command.Groups(ctx)
	}
	status := http.StatusOK
	if f.trouble = problem.From(refusal); refusal != nil {
		status = f.trouble.Kind.HTTPStatus()
	}
	if wantsFragment(r) {
		return draw(w, r, status, fileQuestion(f))
	}
	return draw(w, r, status, fileQuestionPage(f))
}

// fileVerbs are the actions on chosen files, as their buttons say them.
var fileVerbs = map[string]string{
	"rename": "Rename", "copy": "Copy", "move": "Move", "delete": "Delete",
	"archive": "Compress", "extract": "Extract", "access": "Change access to",
}

// doToFiles answers a script with the page to go to, if any, and a plain form with a redirect.
func (p *pages) doToFiles(w http.ResponseWriter, r *http.Request) error {
	f, err := p.fileForm(r)
	next := ""
	if err == nil {
		next, err = p.carryOut(r.Context(), f)
	}
	switch {
	case err != nil:
		return p.drawFileForm(w, r, f, err)
	case !wantsFragment(r):
		return seeOther(w, r, cmp.Or(next, filesURL(f.dir)))
	}
	w.Header().Set("Portico-Next", next)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (p *pages) carryOut(ctx context.Context, f fileForm) (next string, err error) {
	name := f.values.Get("name")
	switch f.action {
	case "goto":
		return filesURL(p.Files.Abs(f.destination())), nil
	case "place":
		return "", p.Files.AddPlace(name, f.dir)
	case "unplace":
		return "", p.Files.RemovePlace(f.dir)
	case "folders": // the empty ones of an upload
		for _, path := range f.paths {
			err = cmp.Or(err, p.Files.MakeFolder(path, true))
		}
		return "", err
	case "folder", "file":
		path := filepath.Join(f.dir, name)
		if err := files.CheckName(name); err != nil {
			return "", err
		}
		if f.action == "folder" {
			return "", p.Files.MakeFolder(path, false)
		}
		_, _, err := p.Files.Save(path, strings.NewReader(""), files.Condition{New: true})
		return editURL(path), err
	case "rename":
		if len(f.paths) != 1 || name == text.Line(filepath.Base(f.paths[0])) {
			return "", nil
		}
		return "", p.Files.Rename(f.paths[0], name)
	}
	op, err := p.Files.Start(ctx, f.request())
	if err == nil {
		brief, cancel := context.WithTimeout(ctx, quickOperation)
		defer cancel()
		_, err = p.Files.Wait(brief, op.ID)
	}
	return "", err
}

func (f fileForm) request() files.Request {
	r := files.Request{Action: files.Action(f.action), Paths: f.paths, Conflict: files.Conflict(f.values.Get("conflict"))}
	switch r.Action {
	case files.Copy, files.Move:
		if r.To = f.destination(); r.Action == files.Copy && r.To == f.dir && r.Conflict == files.Refuse {
			r.Conflict = files.KeepBoth
		}
	case files.Delete:
		r.Undoable = true
	case files.Archive:
		r.To, r.Name = f.dir, f.values.Get("name")
		if format, _ := files.FormatOf(r.Name); format == "" {
			r.Name += f.values.Get("format")
		}
	case files.Access:
		r.Mode, r.Group = cmp.Or(f.values.Get("mode"), f.values.Get("preset")), f.values.Get("group")
		r.Recursive = f.values.Get("recursive") == "true"
	}
	return r
}

var accessPresets = []ui.Option{
	{Label: "Leave as it is"},
	{Value: "u+rwX,go=", Label: "Only I can use it"},
	{Value: "u+rwX,g=rX,o=", Label: "The group can read it"},
	{Value: "u+rwX,g=rwX,o=", Label: "The group can read and change it"},
	{Value: "u+rwX,g+rX,o=rX", Label: "Everyone can read it"},
	{Value: "u+x", Label: "I can run it as a program"},
}

func (p *pages) fileOperations(w http.ResponseWriter, r *http.Request) error {
	return draw(w, r, http.StatusOK, operationList(p.Files.Operations(), ""))
}

func (p *pages) changeFileOperation(w http.ResponseWriter, r *http.Request) (err error) {
	switch id := r.PathValue("id"); r.PathValue("verb") {
	case "undo":
		_, err = p.Files.Undo(id)
	case "cancel":
		err = p.Files.Cancel(id)
	case "dismiss":
		err = p.Files.Dismiss(id)
	default:
		return notFound(w, r)
	}
	switch {
	case !wantsFragment(r) && err == nil:
		_, query, _ := strings.Cut(r.Form.Get("back"), "?")
		return seeOther(w, r, "/files?"+query)
	case !wantsFragment(r):
		return err
	case err != nil:
		return p.drawFileForm(w, r, fileForm{values: r.Form}, err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
