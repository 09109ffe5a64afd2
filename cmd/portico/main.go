// Portico gives a researcher a whole cluster from a browser, a terminal or a script.
package main

import (
	"os"

	"portico/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
