package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"portico/internal/files"
	"portico/internal/text"
)

// FileRequest asks for a long operation on files.
type FileRequest struct {
	Action    string   `json:"action" doc:"copy, move, delete, access, archive or extract"`
	Paths     []string `json:"paths" nullable:"false" maxItems:"100000"`
	To        string   `json:"to,omitempty" doc:"The folder to copy, move, archive or extract into; the last two default to that of the first path"`
	Name      string   `json:"name,omitempty" doc:"Percent-encoded: an archive's name, ending in .zip or .tar.gz, or a new name for the one thing copied or moved"`
	Conflict  string   `json:"conflict,omitempty" doc:"keep_both, replace or skip; without it a name that is taken is refused"`
	Mode      string   `json:"mode,omitempty" doc:"For access: such as 0750 or g+rX"`
	Group     string   `json:"group,omitempty" doc:"For access"`
	Recursive bool     `json:"recursive,omitempty" doc:"For access"`
	Undoable  bool     `json:"undoable,omitempty" doc:"For delete: keep them for 30 seconds, where a rename can"`
}

func (in FileRequest) parse() (files.Request, error) {
	var failure error
	decode := func(field, encoded string) string {
		path, err := decodePath(field, encoded)
		failure = cmp.Or(failure, err)
		return path
	}
	r := files.Request{
		Action: files.Action(in.Action), Paths: Map(in.Paths, func(path string) string { return decode("paths", path) }),
		To: decode("to", in.To), Name: decode("name", in.Name), Conflict: files.Conflict(in.Conflict),
		Mode: in.Mode, Group: in.Group, Recursive: in.Recursive, Undoable: in.Undoable,
	}
	return r, failure
}

// FileOperation is the progress of a long operation.
type FileOperation struct {
	ID        string     `json:"id"`
	Action    string     `json:"action"`
	Subject   string     `json:"subject" doc:"What it acts on, in words"`
	State     string     `json:"state" enum:"running,done,failed,cancelled,undone"`
	Done      FileAmount `json:"done"`
	Total     FileAmount `json:"total" doc:"It grows while it is counted, and is 0 for work that is not counted first"`
	Results   []string   `json:"results" nullable:"false" doc:"The paths that it made"`
	Error     *Problem   `json:"error"`
	UndoUntil *time.Time `json:"undo_until"`
	EndedAt   *time.Time `json:"ended_at"`
}

func fileOperationOf(op files.Operation) FileOperation {
	out := FileOperation{
		ID: op.ID, Action: string(op.Action), Subject: op.Subject, State: string(op.State),
		Done: fileAmountOf(op.Done), Total: fileAmountOf(op.Total), Results: Map(op.Results, text.Encode),
		UndoUntil: timeOrNull(op.UndoUntil), EndedAt: timeOrNull(op.Ended),
	}
	if op.Err != nil {
		out.Error = ProblemOf(op.Err)
	}
	return out
}

// FileOperationPath is the parameter that names an operation.
type FileOperationPath struct {
	ID string `path:"id"`
}

// FileWait is the parameter that waits for an operation.
type FileWait struct {
	Wait int `query:"wait" minimum:"0" maximum:"600" doc:"The most seconds to wait for it to end"`
}

type startFileOperationInput struct {
	FileWait
	Body FileRequest
}

type getFileOperationInput struct {
	FileOperationPath
	FileWait
}

type startedFileOperation struct {
	Location string `header:"Location"`
	Body     FileOperation
}

func (s Services) longFileOperations(api huma.API) {
	register(api, "POST /files/operations", "start-file-operation", "Copy, move, delete, change access, archive or extract, in the background", http.StatusAccepted, s.startFileOperation)
	register(api, "GET /files/operations", "list-file-operations", "List the file operations of the last hour", http.StatusOK, func(_ context.Context, in *Paging) (*body[Page[FileOperation]], error) {
		page, err := paginate(s.Files.Operations(), *in, func(op files.Operation) string { return op.ID }, fileOperationOf)
		return &body[Page[FileOperation]]{page}, err
	})
	registerUntimed(api, "GET /files/operations/{id}", "get-file-operation", "Describe a file operation, or wait for it", http.StatusOK, func(ctx context.Context, in *getFileOperationInput) (*body[FileOperation], error) {
		op, err := s.waitForFiles(ctx, in.ID, in.FileWait)
		return &body[FileOperation]{op}, err
	})
	register(api, "POST /files/operations/{id}/cancel", "cancel-file-operation", "Stop a file operation if it still runs", http.StatusNoContent, func(_ context.Context, in *FileOperationPath) (*struct{}, error) {
		return nil, s.Files.Cancel(in.ID)
	})
	register(api, "DELETE /files/operations/{id}", "dismiss-file-operation", "Stop a file operation, or take one that has ended off the list, for good", http.StatusNoContent, func(_ context.Context, in *FileOperationPath) (*struct{}, error) {
		return nil, s.Files.Dismiss(in.ID)
	})
	register(api, "POST /files/operations/{id}/undo", "undo-file-operation", "Bring back what was deleted", http.StatusOK, func(_ context.Context, in *FileOperationPath) (*body[FileOperation], error) {
		op, err := s.Files.Undo(in.ID)
		return &body[FileOperation]{fileOperationOf(op)}, err
	})
}

func (s Services) startFileOperation(ctx context.Context, in *startFileOperationInput) (*startedFileOperation, error) {
	request, err := in.Body.parse()
	if err != nil {
		return nil, err
	}
	started, err := s.Files.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	op, err := s.waitForFiles(ctx, started.ID, in.FileWait)
	return &startedFileOperation{Prefix + "/files/operations/" + started.ID, op}, err
}

func (s Services) waitForFiles(ctx context.Context, id string, in FileWait) (FileOperation, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(in.Wait)*time.Second)
	defer cancel()
	op, err := s.Files.Wait(ctx, id)
	return fileOperationOf(op), err
}
