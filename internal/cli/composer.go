package cli

import "github.com/spf13/cobra"

func templateCommand() *cobra.Command { return group("template", "Make and list job templates") }

func draftCommand() *cobra.Command { return group("draft", "Make, submit and remove drafts") }
