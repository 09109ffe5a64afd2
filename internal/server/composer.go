package server

import (
	"cmp"
	"slices"

	"portico/internal/composer"
	"portico/internal/config"
	"portico/internal/files"
)

const defaultTemplateDir = "/etc/portico/templates"

func (a *App) openComposer() *composer.Service {
	c := composer.Config{
		Files: a.Files, SiteFiles: a.Files, Jobs: a.Jobs, State: a.State,
		DataDir: a.Files.Abs(cmp.Or(string(a.Settings.DataDir), "portico")), TemplateDirs: a.templateDirs(a.Settings),
	}
	if a.Files.Confined {
		// Only the site's own file can name folders outside its roots.
		site, _ := config.Read(config.SiteFile) // its clusters may be incomplete alone
		o := a.Files.Options
		o.Roots = slices.Concat(o.Roots, a.templateDirs(site))
		c.SiteFiles = files.New(o)
	}
	return composer.New(c)
}

func (a *App) templateDirs(s config.Settings) (dirs []string) {
	if s.TemplateDirs == nil {
		return []string{defaultTemplateDir}
	}
	for _, dir := range s.TemplateDirs {
		if dir != "" {
			dirs = append(dirs, a.Files.Abs(string(dir)))
		}
	}
	return dirs
}
