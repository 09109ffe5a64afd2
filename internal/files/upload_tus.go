package files

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	tus "github.com/tus/tusd/v2/pkg/handler"
	"golang.org/x/exp/slog"

	"portico/internal/problem"
)

// Uploads serves the tus protocol at basePath, such as "/api/v1/uploads", and
// below it. The metadata are path (the folder, percent-encoded), filename or
// relativePath, and conflict. The caller checks who is asking.
func (s *Service) Uploads(basePath string) http.Handler {
	basePath = strings.TrimSuffix(basePath, "/")
	protocol := sync.OnceValues(func() (*tus.Handler, error) {
		store, parts := tusStore{s}, tus.NewStoreComposer()
		parts.UseCore(store)
		parts.UseTerminater(store)
		parts.UseLocker(store)
		return tus.NewHandler(tus.Config{
			BasePath: basePath, StoreComposer: parts, DisableDownload: true, Cors: &tus.CorsConfig{Disable: true},
			Logger:                           slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{Level: slog.LevelError + 1})),
			GracefulRequestCompletionTimeout: time.Second,
		})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &tusAnswer{ResponseWriter: w}
		defer answer.end()
		handler, err := protocol()
		if err != nil {
			answer.status, answer.problem = http.StatusInternalServerError, problem.From(err)
			return
		}
		http.StripPrefix(basePath, handler).ServeHTTP(answer, r.WithContext(context.WithValue(r.Context(), answerKey{}, answer)))
	})
}

// A tusAnswer holds back tusd's plain-text errors, to send problem documents.
type tusAnswer struct {
	http.ResponseWriter
	status  int // of an error
	words   []byte
	problem *problem.Error
}

type answerKey struct{}

// report keeps a problem for the answer, and returns it.
func report(ctx context.Context, err error) error {
	if answer, ok := ctx.Value(answerKey{}).(*tusAnswer); ok && answer.problem == nil {
		answer.problem = problem.From(err)
	}
	return err
}

func (a *tusAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *tusAnswer) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		a.status = status
	} else {
		a.ResponseWriter.WriteHeader(status)
	}
}

func (a *tusAnswer) Write(p []byte) (int, error) {
	if a.status == 0 {
		return a.ResponseWriter.Write(p)
	}
	a.words = append(a.words, p...)
	return len(p), nil
}

func (a *tusAnswer) end() {
	if a.status == 0 {
		return
	}
	p := a.problem
	if p != nil {
		a.status = p.Kind.HTTPStatus()
	} else {
		code, why, coded := strings.Cut(strings.TrimSpace(string(a.words)), ": ") // "ERR_SOME_CODE: some words"
		if !coded {
			code, why = "method_not_allowed", "POST starts an upload, and its address takes HEAD, PATCH and DELETE"
		}
		p = problem.New(problem.Malformed, strings.ToLower(strings.TrimPrefix(code, "ERR_")), "The upload cannot go on: %s.", why).
			Then("Follow tus 1.0.0. A HEAD request says where to resume.")
	}
	if a.Header().Get("Allow") != "" {
		a.Header().Set("Allow", strings.TrimPrefix(a.Header().Get("Allow"), "GET, "))
	}
	a.Header().Del("Content-Length")
	a.Header().Set("Content-Type", "application/problem+json")
	a.ResponseWriter.WriteHeader(a.status)
	document := map[string]any{"title": http.StatusText(a.status), "status": a.status, "detail": p.Error(), "code": p.Code}
	for key, value := range map[string]string{"next": p.Next, "field": p.Field, "details": p.Details()} {
		if value != "" {
			document[key] = value
		}
	}
	_ = json.NewEncoder(a.ResponseWriter).Encode(document) // the client has gone
}

// tusStore and tusUpload are what tusd calls.
type (
	tusStore  struct{ *Service }
	tusUpload struct{ *upload }
)

func (s tusStore) NewUpload(ctx context.Context, info tus.FileInfo) (tus.Upload, error) {
	if now, last := time.Now().Unix(), s.expired.Load(); now-last > 3600 && s.expired.CompareAndSwap(last, now) {
		go s.expireUploads()
	}
	u, err := s.newUpload(info.Size, info.MetaData)
	return tusUpload{u}, report(ctx, err)
}

func (s tusStore) GetUpload(ctx context.Context, id string) (tus.Upload, error) {
	u, err := s.findUpload(id)
	return tusUpload{u}, report(ctx, err)
}

func (tusStore) AsTerminatableUpload(u tus.Upload) tus.TerminatableUpload {
	own, _ := u.(tusUpload)
	return own
}

func (u tusUpload) GetInfo(ctx context.Context) (tus.FileInfo, error) {
	offset, err := u.offset()
	return tus.FileInfo{ID: u.id(), Size: u.size, Offset: offset}, report(ctx, err)
}

func (u tusUpload) WriteChunk(ctx context.Context, offset int64, from io.Reader) (int64, error) {
	if u.whole { // an empty file, sent with the request that made it
		return 0, nil
	}
	written, err := u.write(offset, from)
	return written, report(ctx, err)
}

func (u tusUpload) FinishUpload(ctx context.Context) error { return report(ctx, u.finish()) }
func (u tusUpload) Terminate(ctx context.Context) error    { return report(ctx, u.remove()) }

func (tusUpload) GetReader(context.Context) (io.ReadCloser, error) { return nil, errors.ErrUnsupported }

// An uploadLock lets one request use an upload. A later request interrupts the
// holder, whose connection is probably lost. It dies with the server.
type uploadLock struct {
	held      *sync.Map
	id        string
	interrupt func()
	released  chan struct{}
}

func (s tusStore) NewLock(id string) (tus.Lock, error) {
	return &uploadLock{held: &s.uploading, id: id, released: make(chan struct{})}, nil
}

func (l *uploadLock) Lock(ctx context.Context, interrupt func()) error {
	l.interrupt = interrupt
	for {
		value, busy := l.held.LoadOrStore(l.id, l)
		if !busy {
			return nil
		}
		holder, _ := value.(*uploadLock)
		holder.interrupt()
		select {
		case <-holder.released:
		case <-ctx.Done():
			return tus.ErrFileLocked
		}
	}
}

func (l *uploadLock) Unlock() error {
	l.held.Delete(l.id)
	close(l.released)
	return nil
}
