package api

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

const uploadsPath = Prefix + "/uploads"

// uploadRoutes mounts the tus protocol, and names it in the API's description.
func (s Services) uploadRoutes(api huma.API, mux *http.ServeMux) {
	uploads := s.Files.Uploads(uploadsPath)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := mayReadFiles(r.Context()); err != nil { // even a HEAD can finish an upload
			WriteProblem(w, err)
			return
		}
		uploads.ServeHTTP(w, r)
	})
	mux.Handle(uploadsPath, handler)
	mux.Handle(uploadsPath+"/", handler)

	header := func(name, description string) *huma.Param {
		return &huma.Param{Name: name, In: "header", Required: true, Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
	}
	api.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "start-upload", Method: http.MethodPost, Path: "/uploads", Summary: "Start an upload that can be resumed, by tus 1.0.0",
		Parameters: []*huma.Param{
			header("Tus-Resumable", "1.0.0"),
			header("Upload-Length", "The file's size in bytes"),
			header("Upload-Metadata", "path (the folder, percent-encoded), filename or relativePath, and conflict"),
		},
		Responses: map[string]*huma.Response{"201": {Description: "Location takes PATCH, HEAD and DELETE"}},
	})
}
