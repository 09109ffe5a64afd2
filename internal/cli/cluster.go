package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"portico/internal/api"
	"portico/internal/jobs"
	"portico/internal/text"
)

func clusterCommand() *cobra.Command {
	cmd := group("cluster", "See what the clusters have, and what is free",
		reporting(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the clusters", Args: cobra.NoArgs}, listClusters),
		reporting(&cobra.Command{
			Use: "show [NAME]", Short: "Show a cluster's partitions and limits, and your accounts there",
			Args: cobra.MaximumNArgs(1), ValidArgsFunction: complete(clusterNames),
		}, showCluster),
	)
	cmd.Aliases = []string{"clusters"}
	return cmd
}

func markDefault(name string, isDefault bool) string {
	if isDefault {
		return text.Line(name) + " (default)"
	}
	return text.Line(name)
}

func joined(words []string) string { return text.Line(strings.Join(words, ", ")) }

func listClusters(ctx context.Context, c call) error {
	clusters, err := c.Jobs.Clusters(ctx)
	if err != nil {
		return err
	}
	if choices, _ := c.Jobs.Choices(ctx); choices.Notice != "" {
		note(choices.Notice)
	}
	defer warn(api.Map(clusters, func(c jobs.ClusterInfo) jobs.Source { return c.Source })...)
	if c.json {
		return printJSON(api.Map(clusters, api.ClusterOf))
	}
	rows := [][]string{{"NAME", "SCHEDULER", "NODES", "FREE NOW"}}
	for _, cluster := range clusters {
		nodes, free := strconv.Itoa(cluster.NodeCount), joined(cluster.Free())
		if cluster.Source.AsOf.IsZero() {
			nodes, free = "-", "not known"
		}
		rows = append(rows, []string{markDefault(cluster.Name, cluster.Default), cluster.Scheduler, nodes, free})
	}
	return printTable(rows)
}

func showCluster(ctx context.Context, c call) error {
	cluster, err := c.Jobs.Cluster(ctx, strings.Join(c.args, ""))
	if err != nil {
		return err
	}
	if cluster.Source.Err != nil {
		return cluster.Source.Err
	}
	if c.json {
		return printJSON(api.ClusterDetailOf(cluster))
	}
	var f facts
	f.add("Cluster", cluster.Name+" ("+cluster.Scheduler+")")
	f.add("Nodes", fmt.Sprintf("%d, of which %d down", cluster.NodeCount, cluster.NodesDown))
	f.add("Your accounts", joined(api.Map(cluster.Accounts, func(name string) string { return markDefault(name, name == cluster.DefaultAccount) })))
	f.add("Your reservations", joined(cluster.Alternatives("reservation")))
	if err := printTable(f); err != nil {
		return err
	}
	fmt.Println()
	rows := [][]string{{"PARTITION", "NODES", "MOST FOR A JOB (CORES, MEMORY AND GPUS PER NODE)", "FREE NOW"}}
	for _, p := range cluster.Queues {
		free := joined(p.Free())
		if p.Closed {
			free = "closed"
		}
		rows = append(rows, []string{markDefault(p.Name, p.Default), strconv.Itoa(p.NodeCount), joined(p.Most()), free})
	}
	return printTable(rows)
}
