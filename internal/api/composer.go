package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"portico/internal/composer"
	"portico/internal/problem"
)

func (s Services) composerOperations(api huma.API) {
	register(api, "GET /templates", "list-templates", "List job templates", http.StatusOK, s.listTemplates)
	register(api, "POST /templates", "create-template", "Make a template of your own", http.StatusCreated, s.createTemplate)
	register(api, "POST /templates/preview", "preview-template", "Measure what a new template would copy", http.StatusOK, s.previewCopy)
	register(api, "GET /templates/{source}/{folder}", "get-template", "Describe a template", http.StatusOK, s.getTemplate)
	register(api, "GET /templates/{source}/{folder}/script", "get-template-script", "Read the first 64 KB of a template's script", http.StatusOK, s.templateScript)
	register(api, "PATCH /templates/{source}/{folder}", "change-template", "Change the manifest of your own template", http.StatusOK, s.changeTemplate)
	register(api, "DELETE /templates/{source}/{folder}", "remove-template", "Delete your own template, with its files", http.StatusNoContent, s.removeTemplate)
	s.draftOperations(api)
}

// Original names what to copy: one of template, draft and from, or none for the default template.
type Original struct {
	Template string `json:"template,omitempty" doc:"A template's id"`
	Draft    int    `json:"draft,omitempty" minimum:"1"`
	From     string `json:"from,omitempty" doc:"Any folder; percent-encoded, and relative to the home directory"`
}

func (o Original) parse() (from composer.From, err error) {
	from.Draft = o.Draft
	if from.Template, err = decodePath("template", o.Template); err == nil {
		from.Dir, err = decodePath("from", o.From)
	}
	return from, err
}

// CopyQuestion asks what a copy would be.
type CopyQuestion struct {
	Original
	Cluster string `json:"cluster,omitempty"`
}

// CopyRequest is what a new template and a new draft have in common.
type CopyRequest struct {
	Original
	Large bool `json:"large,omitempty" doc:"Copy it even if it has more than 1 GB or 10,000 items"`
}

// CopyKey is the header that makes a repeated copy harmless.
type CopyKey struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Requests with the same key make one copy. The server remembers a key for an hour, while it runs"`
}

// TemplateChange is new values for a manifest. One that is left out stays.
type TemplateChange struct {
	Name    *string `json:"name,omitempty"`
	Cluster *string `json:"cluster,omitempty"`
	Script  *string `json:"script,omitempty" doc:"Percent-encoded, from the template's folder"`
	Notes   *string `json:"notes,omitempty"`
}

func decodeOptionalPath(field string, encoded *string) (*string, error) {
	if encoded == nil {
		return nil, nil
	}
	path, err := decodePath(field, *encoded)
	return &path, err
}

func (c TemplateChange) parse() (composer.TemplateChange, error) {
	script, err := decodeOptionalPath("script", c.Script)
	return composer.TemplateChange{Name: c.Name, Cluster: c.Cluster, Script: script, Notes: c.Notes}, err
}

// NewTemplate asks for a template.
type NewTemplate struct {
	CopyRequest
	TemplateChange
}

// TemplatePath is the parameters that name a template.
type TemplatePath struct {
	Source string `path:"source" enum:"my,site,builtin"`
	Folder string `path:"folder"`
}

func (p TemplatePath) id() string { return p.Source + "/" + p.Folder }

// TemplateList is a page of templates.
type TemplateList struct {
	Page[Template]
	Warnings []string `json:"warnings" nullable:"false" doc:"Folders of templates that cannot be listed"`
}

type getTemplateInput struct {
	TemplatePath
	Cluster string `query:"cluster" doc:"The cluster to fit a built-in template to"`
}

type createTemplateInput struct {
	CopyKey
	Body NewTemplate
}

type changeTemplateInput struct {
	TemplatePath
	Body TemplateChange
}

type madeCopy[T any] struct {
	Location string `header:"Location"`
	Body     T
}

func (s Services) listTemplates(ctx context.Context, in *Paging) (*body[TemplateList], error) {
	library := s.Composer.Catalogue(ctx)
	page, err := paginate(library.Templates, *in, composer.Template.ID, func(t composer.Template) Template { return TemplateOf(t).shownTo(ctx) })
	return &body[TemplateList]{TemplateList{page, append([]string{}, library.Warnings...)}}, err
}

func (s Services) getTemplate(ctx context.Context, in *getTemplateInput) (*body[TemplateDetail], error) {
	detail, err := s.Composer.Template(ctx, in.id(), in.Cluster)
	shown := TemplateDetailOf(detail)
	shown.Template = shown.shownTo(ctx)
	return &body[TemplateDetail]{shown}, err
}

func (s Services) templateScript(ctx context.Context, in *getTemplateInput) (*scriptOutput, error) {
	if err := mayReadFiles(ctx); err != nil {
		return nil, err
	}
	detail, err := s.Composer.Template(ctx, in.id(), in.Cluster)
	if err == nil && detail.Text == "" && detail.Trouble != nil {
		err = detail.Trouble
	}
	return &scriptOutput{plainText, []byte(detail.Text)}, err
}

func (s Services) previewCopy(ctx context.Context, in *body[CopyQuestion]) (*body[CopyPreview], error) {
	from, err := in.Body.parse()
	if err != nil {
		return nil, err
	}
	origin, err := s.Composer.Inspect(ctx, from, in.Body.Cluster)
	return &body[CopyPreview]{CopyPreviewOf(origin)}, err
}

func (s Services) createTemplate(ctx context.Context, in *createTemplateInput) (_ *madeCopy[Template], err error) {
	if in.Body.Name == nil {
		return nil, problem.New(problem.Malformed, "bad_name", "A template needs a name.").Then("Give one.").In("name")
	}
	n := composer.NewTemplate{Large: in.Body.Large, Key: in.Key}
	if n.From, err = in.Body.Original.parse(); err != nil {
		return nil, err
	}
	if n.TemplateChange, err = in.Body.parse(); err != nil {
		return nil, err
	}
	t, err := s.Composer.CreateTemplate(ctx, n)
	made := TemplateOf(t)
	return &madeCopy[Template]{Prefix + "/templates/" + made.ID, made}, err
}

func (s Services) changeTemplate(ctx context.Context, in *changeTemplateInput) (*body[Template], error) {
	change, err := in.Body.parse()
	if err != nil {
		return nil, err
	}
	t, err := s.Composer.ChangeTemplate(ctx, in.id(), change)
	return &body[Template]{TemplateOf(t)}, err
}

func (s Services) removeTemplate(ctx context.Context, in *TemplatePath) (*struct{}, error) {
	_, err := s.Composer.RemoveTemplate(ctx, in.id())
	return nil, err
}
