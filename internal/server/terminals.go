package server

import "portico/internal/terminal"

func (a *App) openTerminals() *terminal.Service { return &terminal.Service{} }
