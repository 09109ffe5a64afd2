package web

func (p *pages) fileRoutes(routes) {}
