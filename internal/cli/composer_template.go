package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"portico/internal/api"
	"portico/internal/composer"
	"portico/internal/problem"
	"portico/internal/text"
)

func templateCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List your own, the site's and the built-in templates", Args: cobra.NoArgs}
	cmd := group("template", "Make and list job templates",
		reporting(list, listTemplates), templateShowCommand(), templateCreateCommand(), templateSetCommand(), templateRemoveCommand())
	cmd.Aliases = []string{"templates"}
	return cmd
}

func listTemplates(ctx context.Context, c call) error {
	library := c.Composer.Catalogue(ctx)
	defer note(library.Warnings...)
	if c.json {
		return printJSON(api.Map(library.Templates, api.TemplateOf))
	}
	rows := [][]string{{"ID", "NAME", "CLUSTER", "NOTES"}}
	for _, t := range library.Templates {
		first, _, _ := strings.Cut(t.Notes, "\n")
		about := runewidth.Truncate(text.Line(first), 90, "…")
		if t.Trouble != nil {
			about = paint(os.Stdout, red, "Broken: ") + text.Line(t.Trouble.What)
		} else if t.Warnings != nil {
			about = paint(os.Stdout, yellow, text.Line(t.Warnings[0]))
		}
		rows = append(rows, []string{text.Line(t.ID()), markDefault(text.Line(t.Name), t.Default), text.Line(cmp.Or(t.Cluster, "-")), about})
	}
	return printTable(rows)
}

func templateShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show TEMPLATE", Short: "Describe a template, and print its script", Args: cobra.ExactArgs(1), ValidArgsFunction: firstOnly(templateIDs(false))}
	cmd.Flags().String("cluster", "", "the cluster to fit a built-in template to")
	completeFlag(cmd, "cluster", complete(clusterNames))
	return reporting(cmd, func(ctx context.Context, c call) error {
		t, err := c.Composer.Template(ctx, c.args[0], clusterFlag(cmd))
		if err != nil {
			return err
		}
		shown := api.TemplateDetailOf(t)
		if c.json {
			return printJSON(shown)
		}
		note(shown.Warnings...)
		var f facts
		f.add("Template", t.ID())
		f.add("Name", t.Name)
		f.add("Notes", strings.Join(strings.Fields(t.Notes), " "))
		f.add("Cluster", *cmp.Or(shown.Cluster, new("")))
		f.add("Folder", t.Dir)
		f.addContents(t.Contents)
		f.add("Script", t.Script)
		for _, field := range t.Form.Fields {
			f.add("$"+field.Name, fmt.Sprintf("%s (%s, default %q)", field.Label, field.Type, field.Default))
		}
		f.addTrouble(t.Trouble)
		if err = printTable(f); t.Text != "" {
			fmt.Println("\n" + strings.TrimRight(text.Block(strings.ReplaceAll(t.Text, "\r\n", "\n")), "\n"))
		}
		return err
	})
}

func manifestFlags(cmd *cobra.Command) func() composer.TemplateChange {
	scriptAndClusterFlags(cmd)
	cmd.Flags().String("notes", "", "what the template is for")
	return func() composer.TemplateChange {
		return composer.TemplateChange{Name: givenFlag(cmd, "name"), Cluster: givenFlag(cmd, "cluster"), Script: givenFlag(cmd, "script"), Notes: givenFlag(cmd, "notes")}
	}
}

func templateCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME", Aliases: []string{"new"}, Short: "Make a template of your own, and print its id", Args: cobra.ExactArgs(1),
		Example: `  portico template create "My fit"
  portico template create Training --template gpu --cluster wice
  portico template create Analysis --from ~/project/analysis`,
	}
	change := manifestFlags(cmd)
	return copying(cmd, func(ctx context.Context, c call, from composer.From, large bool) error {
		n := composer.NewTemplate{From: from, TemplateChange: change(), Large: large}
		n.Name = &c.args[0]
		t, err := c.Composer.CreateTemplate(ctx, n)
		if err != nil {
			return err
		}
		if note(t.Warnings...); c.json {
			return printJSON(api.TemplateOf(t))
		}
		fmt.Println(t.ID())
		say("Its files are in %s.", t.Dir)
		return nil
	})
}

func templateSetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set TEMPLATE", Short: "Change the manifest of your own template", Args: cobra.ExactArgs(1), ValidArgsFunction: firstOnly(templateIDs(true))}
	cmd.Flags().String("name", "", "the template's name")
	change := manifestFlags(cmd)
	return reporting(cmd, func(ctx context.Context, c call) error {
		if change() == (composer.TemplateChange{}) {
			return wrongCall(cmd, "Say what to change.")
		}
		t, err := c.Composer.ChangeTemplate(ctx, c.args[0], change())
		if err == nil && c.json {
			return printJSON(api.TemplateOf(t))
		}
		return err
	})
}

func templateRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove TEMPLATE", Aliases: []string{"rm"}, Short: "Delete your own template, with its files",
		Args: cobra.ExactArgs(1), ValidArgsFunction: firstOnly(templateIDs(true)),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return reporting(cmd, func(ctx context.Context, c call) error {
		t, size, err := c.Composer.TemplateToRemove(ctx, c.args[0])
		if err != nil {
			return err
		}
		if agreed := *yes || c.canAsk() && askYes("Delete %s?", deletion(t.Dir, t.LinkTo, size)); !agreed {
			return problem.New(problem.Conflict, "not_confirmed", "Nothing was deleted. That would delete %s.", text.Line(deletion(t.Dir, t.LinkTo, size))).Then("Add --yes to delete it.")
		}
		if t, err = c.Composer.RemoveTemplate(ctx, t.ID()); err != nil {
			return err
		}
		if c.json {
			return printJSON(api.TemplateOf(t))
		}
		if t.LinkTo != "" {
			say("Removed the template %s and the link %s. Its files stay in %s.", t.ID(), t.Dir, t.LinkTo)
		} else {
			say("Removed the template %s, and deleted %s.", t.ID(), t.Dir)
		}
		return nil
	})
}
