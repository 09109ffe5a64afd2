// Package server puts Portico together for one user, and serves it. App is the
// services, which the CLI uses with no server running; Serve adds the listeners.
package server

import (
	"context"

	"portico/internal/auth"
	"portico/internal/command"
	"portico/internal/config"
	"portico/internal/jobs"
	"portico/internal/state"
)

// App is one user's services.
type App struct {
	Account  command.Account
	Settings config.Settings
	State    state.Dir
	Jobs     *jobs.Service
	Tokens   auth.Tokens
}

// Open reads the settings. It asks no scheduler anything, and writes nothing.
func Open(ctx context.Context) (a *App, err error) {
	a = &App{Account: command.CurrentAccount(ctx)}
	if a.Settings, err = config.Load(a.Account.Home); err != nil {
		return nil, err
	}
	if a.State, err = state.Default(a.Account.Home); err != nil {
		return nil, err
	}
	a.Tokens = auth.NewTokens(a.State, a.Account.Name)
	a.Jobs = jobs.New(jobs.Options{
		User: a.Account.Name, Home: a.Account.Home, State: a.State, Find: a.site,
		LoginEnv: func(ctx context.Context) ([]string, error) {
			return command.LoginEnv(ctx, a.Account, a.Settings.KeepEnv)
		},
	})
	return a, nil
}
