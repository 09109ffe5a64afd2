// Package terminal is shells that outlive the connection.
package terminal

// Service is safe for concurrent use.
type Service struct{}

// HolderCommand is the hidden command that runs Hold.
const HolderCommand = "__hold"

// Hold keeps one terminal.
func Hold([]string) error { return nil }
