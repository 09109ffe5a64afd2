package web

func (p *pages) composerRoutes(routes) {}
