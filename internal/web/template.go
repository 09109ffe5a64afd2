package web

import (
	"cmp"
	"net/http"
	"net/url"

	"portico/internal/composer"
	"portico/internal/problem"
	"portico/internal/text"
)

func templateOf(r *http.Request) string { return r.PathValue("source") + "/" + r.PathValue("folder") }

func (p *pages) templateList(w http.ResponseWriter, r *http.Request) error {
	return draw(w, r, http.StatusOK, templateListPage(p.Composer.Catalogue(r.Context())))
}

type templateView struct {
	composer.TemplateDetail
	composerForm
	clusters []string
}

func (p *pages) templatePage(w http.ResponseWriter, r *http.Request) error {
	return p.drawTemplate(w, r, templateOf(r), nil, nil)
}

// drawTemplate shows warnings in place of the template's own, if there are any.
func (p *pages) drawTemplate(w http.ResponseWriter, r *http.Request, id string, warnings []string, refusal error) error {
	ctx, cancel := patientForCopy(r)
	defer cancel()
	t, err := p.Composer.Template(ctx, id, r.URL.Query().Get("cluster"))
	if err != nil {
		return err
	}
	v := templateView{TemplateDetail: t, composerForm: composerForm{r.PostForm, problem.From(refusal)}}
	if refusal == nil {
		v.values = url.Values{"name": {t.Name}, "cluster": {t.Cluster}, "script": {text.Encode(t.Script)}, "notes": {t.Notes}}
	}
	if warnings != nil {
		v.Warnings = warnings
	}
	choices, _ := p.Jobs.Choices(ctx)
	if v.clusters = choices.Names; t.Source == composer.BuiltIn {
		v.Cluster = cmp.Or(r.URL.Query().Get("cluster"), choices.Default)
	}
	return draw(w, r, v.status(), templateDetailPage(v))
}

func (p *pages) changeTemplate(w http.ResponseWriter, r *http.Request) error {
	t, err := p.Composer.ChangeTemplate(r.Context(), templateOf(r), composer.TemplateChange{
		Name: postedField(r.PostForm, "name"), Cluster: postedField(r.PostForm, "cluster"),
		Script: postedPath(r.PostForm, "script"), Notes: postedField(r.PostForm, "notes"),
	})
	if err != nil {
		return p.drawTemplate(w, r, templateOf(r), nil, err)
	}
	return seeOther(w, r, templateURL(t)+"#saved")
}

func (p *pages) askRemoveTemplate(w http.ResponseWriter, r *http.Request) error {
	t, size, err := p.Composer.TemplateToRemove(r.Context(), templateOf(r))
	if err != nil {
		return err
	}
	return draw(w, r, http.StatusOK, removeTemplatePage(t, size))
}

func (p *pages) removeTemplate(w http.ResponseWriter, r *http.Request) error {
	t, err := p.Composer.RemoveTemplate(r.Context(), templateOf(r))
	if err == nil && t.LinkTo != "" {
		return draw(w, r, http.StatusOK, removedPage("the template "+t.Name, t.Dir, t.LinkTo, "/templates"))
	}
	if err != nil && !problem.Is(err, "no_such_template") {
		return err
	}
	return seeOther(w, r, "/templates")
}

func templateSourceLabel(source composer.Source) string {
	return map[composer.Source]string{composer.Own: "Yours", composer.Site: "From this site", composer.BuiltIn: "Built in"}[source]
}

func templatesFrom(l composer.Library, source composer.Source) (found []composer.Template) {
	for _, t := range l.Templates {
		if t.Source == source {
			found = append(found, t)
		}
	}
	return found
}
