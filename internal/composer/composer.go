// Package composer is templates and drafts. A template is a folder to start
// from, with a manifest in Open OnDemand's format and perhaps a form. A draft is
// a numbered copy with options, which can be submitted any number of times; each
// time is a run.
//
// The folders are the user's, and may change or move at any time. What Portico
// knows of a draft is kept apart from them, in records. Files are reached only
// through the files service, so that the site's roots hold.
package composer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"portico/internal/files"
	"portico/internal/jobs"
	"portico/internal/problem"
	"portico/internal/state"
)

// Config is what a Service needs.
type Config struct {
	Files *files.Service
	// SiteFiles is Files, but may also read the site's templates where they lie outside its roots.
	SiteFiles    *files.Service
	Jobs         *jobs.Service
	State        state.Dir
	DataDir      string   // absolute; holds drafts/N and templates/NAME
	TemplateDirs []string // the site's; the first that has a name wins
}

// Service is safe for concurrent use.
type Service struct {
	Config
	changing sync.Mutex // makes reading and writing a draft's record one step
	ended    sync.Map   // the records of runs that have ended, by path
	drafted  once[Draft]
	copied   once[Template]
}

// New does no I/O.
func New(c Config) *Service { return &Service{Config: c} }

// DraftsDir is the folder in which drafts are made.
func (s *Service) DraftsDir() string { return filepath.Join(s.DataDir, "drafts") }

// TemplatesDir is the folder of the user's own templates.
func (s *Service) TemplatesDir() string { return filepath.Join(s.DataDir, "templates") }

// MaxName is the most characters in the name of a draft or a template.
const MaxName = 200

func checkName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" || utf8.RuneCountInString(name) > MaxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return "", problem.New(problem.Malformed, "bad_name", "A name must be one line of 1 to %d characters.", MaxName).Then("Give another.").In("name")
	}
	return name, nil
}

// asName makes a name of any bytes, such as a folder's.
func asName(raw string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(raw, "?"), func(r rune) bool { return unicode.IsControl(r) || unicode.IsSpace(r) })
	name := []rune(strings.Join(words, " "))
	if len(name) == 0 {
		return "Untitled"
	}
	return string(name[:min(len(name), MaxName)])
}

// clusterName is the proper name of the cluster that the user means. "" stays "".
func (s *Service) clusterName(ctx context.Context, name string) (string, error) {
	if name = strings.TrimSpace(name); name == "" {
		return "", nil
	}
	info, err := s.Jobs.Cluster(ctx, name)
	return info.Name, err
}

// readUpTo returns the first limit bytes of a file.
func readUpTo(f *files.Service, path string, limit int64) ([]byte, error) {
	content, err := f.Open(path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, limit))
	if err != nil {
		return nil, problem.File("read", path, err)
	}
	return data, nil
}

func absent(err error) bool { return problem.Is(err, "no_such_file") }

// unhurried is for reading folders. A caller's deadline is its patience with the
// scheduler, and must not cut a listing short.
func unhurried(ctx context.Context) context.Context { return context.WithoutCancel(ctx) }

// keyLife is how long a key that made a draft or a template is remembered.
const keyLife = time.Hour

// once makes requests with the same key share one outcome, so that a double click makes one copy.
type once[T any] struct{ calls sync.Map }

type keyedCall[T any] struct {
	request [sha256.Size]byte
	outcome func() (T, error)
}

// do refuses a key that came with another request. A key is forgotten once
// what it made has been removed, by any process.
func (o *once[T]) do(ctx context.Context, key string, request any, removed func(T) bool, work func(context.Context) (T, error)) (none T, _ error) {
	if key == "" {
		return work(ctx)
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return none, err
	}
	mine := &keyedCall[T]{request: sha256.Sum256(encoded)}
	mine.outcome = sync.OnceValues(func() (T, error) {
		// A browser drops the first request when it sends the second.
		made, err := work(context.WithoutCancel(ctx))
		if err != nil {
			o.calls.CompareAndDelete(key, mine)
		} else {
			time.AfterFunc(keyLife, func() { o.calls.CompareAndDelete(key, mine) })
		}
		return made, err
	})
	for {
		stored, _ := o.calls.LoadOrStore(key, mine)
		first, _ := stored.(*keyedCall[T])
		switch made, err := first.outcome(); {
		case first != mine && err == nil && removed(made):
			o.calls.CompareAndDelete(key, first)
		case first.request == mine.request:
			return made, err
		case err == nil:
			return none, problem.New(problem.Refused, jobs.KeyReused, "This key was already used for a different copy.").Then("Give each new copy a new key.")
		}
	}
}
