package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"portico/internal/files"
	"portico/internal/text"
)

// FileEntry is one name in a folder.
type FileEntry struct {
	Name       string     `json:"name" doc:"For display"`
	Path       string     `json:"path" doc:"Ready to put after ?path="`
	Type       string     `json:"type" enum:"file,directory,symlink,other,unknown" doc:"unknown is a name that cannot be looked at"`
	Size       *int64     `json:"size"`
	Mode       *string    `json:"mode" doc:"Octal, such as 0644"`
	ModifiedAt *time.Time `json:"modified_at"`
	Owner      *string    `json:"owner"`
	Group      *string    `json:"group"`
	Target     *string    `json:"target" doc:"A link's text"`
	TargetType *string    `json:"target_type" doc:"What a link leads to; null if it is broken, loops or leaves the site's roots"`
}

// FileEntryOf describes a file.
func FileEntryOf(e files.Entry) FileEntry {
	out := FileEntry{
		Name: text.Line(e.Name), Path: text.Encode(e.Path), Type: string(e.Type),
		Owner: orNull(e.Owner), Group: orNull(e.Group), Target: pathOrNull(e.Target),
	}
	if e.Type != files.Unknown {
		out.Size, out.Mode = new(int64(e.Size)), new(e.Mode.Octal())
	}
	if year := e.Modified.Year(); 0 <= year && year <= 9999 { // a file's time can be one that RFC 3339 cannot write
		out.ModifiedAt = timeOrNull(e.Modified)
	}
	if e.Type == files.Link && e.Leads != files.Unknown {
		out.TargetType = new(string(e.Leads))
	}
	return out
}

// FilePath is the parameter that names a file.
type FilePath struct {
	Path string `query:"path" required:"true" doc:"Absolute, or from the home directory"`
}

// FilePaths is the parameter that names several.
type FilePaths struct {
	Paths []string `query:"path,explode" required:"true" doc:"Repeat it for several"`
}

type listFilesInput struct {
	Paging
	Path    string `query:"path" doc:"The home directory without it"`
	Sort    string `query:"sort" default:"name" doc:"name, size or modified; a leading - reverses it"`
	Hidden  bool   `query:"hidden" default:"true" doc:"Include names that start with a dot"`
	Filter  string `query:"filter" doc:"A part of the name, or a pattern with * and ?, in either letter case"`
	Natural bool   `query:"natural" doc:"Folders first, letters in either case alike and numbers by value, as on the page"`
}

// FileList is a page of a folder.
type FileList struct {
	Page[FileEntry]
	Path string `json:"path"`
}

type searchFilesInput struct {
	Paging
	Path   string `query:"path" doc:"The home directory without it"`
	Name   string `query:"name" required:"true" doc:"A part of the name, or a pattern with * and ?, in either letter case"`
	Hidden bool   `query:"hidden" doc:"Include names that start with a dot, and look in such folders"`
}

// FoundFiles is a page of what a search found.
type FoundFiles struct {
	Page[FileEntry]
	Complete bool `json:"complete" doc:"False if it stopped at 1,000 names or 10 seconds"`
}

// FileAmount is a number of files and folders, and the bytes in the files.
type FileAmount struct {
	Items int   `json:"items"`
	Bytes int64 `json:"bytes"`
}

func fileAmountOf(a files.Amount) FileAmount { return FileAmount{a.Items, int64(a.Bytes)} }

// FileMeasure is what some paths hold.
type FileMeasure struct {
	FileAmount
	Complete bool `json:"complete" doc:"False if the time ran out, and this is the count so far"`
}

type measureFilesInput struct {
	FilePaths
	Wait int `query:"wait" default:"30" minimum:"1" maximum:"600" doc:"The most seconds to count for"`
}

type newFolderInput struct {
	FilePath
	Parents bool `query:"parents" doc:"Make the folders above it too, and accept one that exists"`
}

// FileName is a new name.
type FileName struct {
	Name string `json:"name" doc:"Percent-encoded, without a slash"`
}

type renameFileInput struct {
	FilePath
	Body FileName
}

func (s Services) fileOperations(api huma.API) {
	registerUntimed(api, "GET /files", "list-files", "List a folder", http.StatusOK, s.listFiles)
	registerUntimed(api, "GET /files/stat", "get-file", "Describe a file, folder or link", http.StatusOK, func(ctx context.Context, in *FilePath) (*body[FileEntry], error) {
		return s.statFile(ctx, in.Path)
	})
	registerUntimed(api, "GET /files/search", "search-files", "Find names below a folder", http.StatusOK, s.searchFiles)
	registerUntimed(api, "GET /files/size", "measure-files", "Count the files and bytes in some paths", http.StatusOK, s.measureFiles)
	register(api, "POST /files/folders", "make-folder", "Make a folder", http.StatusCreated, func(ctx context.Context, in *newFolderInput) (*body[FileEntry], error) {
		if err := s.Files.MakeFolder(in.Path, in.Parents); err != nil {
			return nil, err
		}
		return s.statFile(ctx, in.Path)
	})
	register(api, "POST /files/rename", "rename-file", "Give a file a new name in its folder", http.StatusOK, s.renameFile)
	register(api, "DELETE /files", "delete-file", "Delete a file, or a folder with all in it, for good", http.StatusNoContent, func(ctx context.Context, in *FilePath) (*struct{}, error) {
		_, err := s.Files.Do(ctx, files.Request{Action: files.Delete, Paths: []string{in.Path}})
		return nil, err
	})
	s.fileContentOperations(api)
	s.longFileOperations(api)
	s.placeOperations(api)
}

func (s Services) statFile(ctx context.Context, path string) (*body[FileEntry], error) {
	entry, err := s.Files.Stat(ctx, path)
	return &body[FileEntry]{FileEntryOf(entry)}, err
}

func (s Services) listFiles(ctx context.Context, in *listFilesInput) (*body[FileList], error) {
	list, err := s.Files.List(ctx, files.Query{
		Path: in.Path, Sort: in.Sort, Natural: in.Natural, Hidden: in.Hidden, Filter: in.Filter, After: in.Cursor, Limit: in.Limit,
	})
	page := Page[FileEntry]{Items: Map(list.Entries, FileEntryOf), Total: list.Total, Next: orNull(list.Next)}
	return &body[FileList]{FileList{page, text.Encode(list.Path)}}, err
}

func (s Services) searchFiles(ctx context.Context, in *searchFilesInput) (*body[FoundFiles], error) {
	found, err := s.Files.Search(ctx, in.Path, in.Name, in.Hidden)
	if err != nil {
		return nil, err
	}
	page, err := paginate(found.Entries, in.Paging, func(e files.Entry) string { return e.Path }, FileEntryOf)
	return &body[FoundFiles]{FoundFiles{page, found.Complete}}, err
}

func (s Services) measureFiles(ctx context.Context, in *measureFilesInput) (*body[FileMeasure], error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(in.Wait)*time.Second)
	defer cancel()
	total, complete, err := s.Files.Measure(ctx, in.Paths...)
	return &body[FileMeasure]{FileMeasure{fileAmountOf(total), complete}}, err
}

func (s Services) renameFile(ctx context.Context, in *renameFileInput) (*body[FileEntry], error) {
	name, err := decodePath("name", in.Body.Name)
	if err == nil {
		err = s.Files.Rename(in.Path, name)
	}
	if err != nil {
		return nil, err
	}
	return s.statFile(ctx, s.Files.Abs(in.Path)+"/../"+name)
}
