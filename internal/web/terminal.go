package web

func (p *pages) terminalRoutes(routes) {}
