package server

import (
	"os"

	"portico/internal/terminal"
)

func (a *App) openTerminals() *terminal.Service {
	host, _ := os.Hostname()
	return terminal.New(terminal.Options{Account: a.Account, KeepEnv: a.Settings.KeepEnv, State: a.State, Host: host})
}
