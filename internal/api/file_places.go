package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"portico/internal/files"
	"portico/internal/text"
)

// Place is a folder in the file browser's side bar.
type Place struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Own  bool   `json:"own" doc:"You added it, and can remove it"`
}

type addPlaceInput struct {
	FilePath
	Name string `query:"name" doc:"The folder's own name without it"`
}

// GlobusLink opens a folder in Globus.
type GlobusLink struct {
	URL *string `json:"url" doc:"Null if none of the site's collections holds the folder"`
}

func (s Services) placeOperations(api huma.API) {
	register(api, "GET /files/places", "list-places", "List the places in the side bar", http.StatusOK, func(_ context.Context, in *Paging) (*body[Page[Place]], error) {
		page, err := paginate(s.Files.AllPlaces(), *in, func(p files.Place) string { return string(p.Path) }, func(p files.Place) Place {
			return Place{p.Name, text.Encode(string(p.Path)), p.Own}
		})
		return &body[Page[Place]]{page}, err
	})
	register(api, "PUT /files/places", "add-place", "Add a folder to your places, or rename it there", http.StatusNoContent, func(_ context.Context, in *addPlaceInput) (*struct{}, error) {
		return nil, s.Files.AddPlace(in.Name, in.Path)
	})
	register(api, "DELETE /files/places", "remove-place", "Take a folder off your places", http.StatusNoContent, func(_ context.Context, in *FilePath) (*struct{}, error) {
		return nil, s.Files.RemovePlace(in.Path)
	})
	register(api, "GET /files/globus", "get-globus-link", "Get the link that opens a folder in Globus", http.StatusOK, func(_ context.Context, in *FilePath) (*body[GlobusLink], error) {
		return &body[GlobusLink]{GlobusLink{orNull(s.Files.GlobusLink(in.Path))}}, nil
	})
}
