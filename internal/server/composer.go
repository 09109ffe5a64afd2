package server

import "portico/internal/composer"

func (a *App) openComposer() *composer.Service { return &composer.Service{} }
