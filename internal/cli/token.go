package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"portico/internal/auth"
	"portico/internal/server"
)

func tokenCommand() *cobra.Command {
	create := &cobra.Command{
		Use: "create NAME", Short: "Make a token and print it, this once", Args: cobra.ExactArgs(1),
		Example: `  TOKEN=$(portico token create my-script)`,
	}
	readOnly := create.Flags().Bool("read-only", false, "let it list and describe, but change nothing and read no file")
	reporting(create, func(_ context.Context, c call) error {
		secret, token, err := c.Tokens.Create(c.args[0], *readOnly)
		if err != nil {
			return err
		}
		if c.json {
			return printJSON(struct {
				auth.Token
				Secret string `json:"token"`
			}{token, secret})
		}
		fmt.Println(secret)
		return nil
	})

	list := reporting(&cobra.Command{Use: "list", Short: "List your tokens", Args: cobra.NoArgs}, listTokens)

	revoke := run(&cobra.Command{
		Use: "revoke NAME", Short: "Make a token stop working", Args: cobra.ExactArgs(1),
		ValidArgsFunction: complete(func(_ context.Context, app *server.App, _ *cobra.Command) (names []string) {
			tokens, _ := app.Tokens.List()
			for _, token := range tokens {
				names = append(names, token.Name)
			}
			return names
		}),
	}, func(_ context.Context, c call) error { return c.Tokens.Revoke(c.args[0]) })

	return group("token", "Make and revoke tokens for the API", create, list, revoke)
}

func listTokens(_ context.Context, c call) error {
	tokens, err := c.Tokens.List()
	switch {
	case err != nil:
		return err
	case c.json:
		return printJSON(tokens)
	case len(tokens) == 0:
		say("You have no tokens. Make one with `portico token create NAME`.")
		return nil
	}
	rows := [][]string{{"NAME", "ACCESS", "CREATED"}}
	for _, token := range tokens {
		access := "full"
		if token.ReadOnly {
			access = "read-only"
		}
		rows = append(rows, []string{token.Name, access, token.CreatedAt.Local().Format(time.DateTime)})
	}
	return printTable(rows)
}
