package cli

import "github.com/spf13/cobra"

func terminalCommand() *cobra.Command {
	return group("terminal", "Use terminals that outlive the connection")
}
