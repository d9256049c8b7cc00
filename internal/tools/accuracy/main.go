// Command accuracy replays every measured run, writes the prediction errors into the tables of docs/accuracy.md, and
// fails if a median error exceeds its target. docs/accuracy.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/tools/docgen"
)

func main() {
	runsDirectory := flag.String("runs", "", "directory of the measured runs")
	pagePath := flag.String("page", "docs/accuracy.md", "Markdown file whose tables to rewrite")
	flag.Parse()
	if err := updatePage(context.Background(), *runsDirectory, *pagePath); err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(1)
	}
}

// updatePage evaluates the runs in runsDirectory and rewrites the tables of the page at pagePath. It writes the tables
// even if a target is missed, and then returns an error.
func updatePage(ctx context.Context, runsDirectory, pagePath string) error {
	runs, err := measurement.ReadRuns(ctx, runsDirectory, config.DefaultEngine(), nil)
	if err != nil {
		return fmt.Errorf("%w; set the directory of the measured runs with make accuracy MEASUREMENTS=DIR", err)
	}
	results, err := evaluateRuns(ctx, runs)
	if err != nil {
		return err
	}
	aggregateTable, err := evaluateAggregates(ctx, filepath.Join(runsDirectory, "aggregates.jsonl.gz"))
	if err != nil {
		return err
	}
	tablesByName := map[string]string{
		"overview":   results.formatOverviewTable(),
		"setups":     results.formatSetupTable(),
		"runs":       results.formatRunTable(),
		"aggregates": aggregateTable,
	}
	fmt.Print(tablesByName["overview"])
	return errors.Join(docgen.RewriteTables(pagePath, "accuracy", tablesByName), results.checkTargets())
}
