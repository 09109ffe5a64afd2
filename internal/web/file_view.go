package web

func (p *pages) viewRoutes(routes) {}
