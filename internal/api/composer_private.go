package api

import (
	"context"
	"slices"
)

// What files and forms say is kept from a token that may not read files.

func (o *Obstacle) withheld() *Obstacle {
	if o != nil && slices.Contains([]string{"bad_form", "bad_manifest", "bad_value"}, o.Code) { // these may quote a file or a value
		return &Obstacle{Code: o.Code, Detail: "A read-only token is not told the details."}
	}
	return o
}

func (f FormField) withheld() FormField {
	f.Default = ""
	return f
}

func (t Template) shownTo(ctx context.Context) Template {
	if mayReadFiles(ctx) != nil {
		t.Notes, t.Form, t.Problem = "", Map(t.Form, FormField.withheld), t.Problem.withheld()
	}
	return t
}

func (d Draft) shownTo(ctx context.Context) Draft {
	if mayReadFiles(ctx) != nil {
		d.Values, d.Notes, d.Problem = map[string]string{}, []string{}, d.Problem.withheld()
	}
	return d
}

func (d DraftDetail) shownTo(ctx context.Context) DraftDetail {
	if d.Draft = d.Draft.shownTo(ctx); mayReadFiles(ctx) != nil {
		d.Form = Map(d.Form, FormField.withheld)
	}
	return d
}
