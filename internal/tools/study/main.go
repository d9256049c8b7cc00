// Command study runs kvlens compare on the public traces, and writes the tables and the chart of the pages in
// docs/studies. Each page describes its method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/tools/docgen"
)

func main() {
	runner := comparisonRunner{resultCache: map[string][]sweep.Setting{}}
	flag.StringVar(&runner.binaryPath, "kvlens", "./kvlens", "path of the kvlens binary")
	flag.StringVar(&runner.traceDirectory, "traces", "", "directory of the public traces")
	pageDirectory := flag.String("docs", "docs/studies", "directory of the study pages")
	flag.Parse()
	if err := runner.updatePages(*pageDirectory); err != nil {
		fmt.Fprintln(os.Stderr, "study:", err)
		os.Exit(1)
	}
}

// updatePages runs every comparison and rewrites the tables and the chart in pageDirectory. It writes nothing if a
// comparison fails.
func (r *comparisonRunner) updatePages(pageDirectory string) error {
	policyTables := map[string]string{
		"recorded": r.buildLoadTable(recordedConversations),
		"poisson":  r.buildLoadTable(poissonConversations),
		"agents":   r.buildLoadTable(singleEngineAgents),
		"prefill":  r.buildLoadTable(disaggregatedAgents),
		"e2e":      r.buildEndToEndTable(),
		"uncached": r.buildUncachedTokensTable(),
		"turns":    r.buildTurnTable(),
		"bound":    r.buildStarvationBoundTable(),
	}
	routerTables := map[string]string{
		"conversations": r.buildRouterTable(routedConversations),
		"agents":        r.buildRouterTable(routedAgents),
	}
	policyChart := r.buildPolicyChart()
	if r.err != nil {
		return r.err
	}
	policyBasePath := filepath.Join(pageDirectory, "shortest-prefill-first")
	return errors.Join(
		docgen.RewriteTables(policyBasePath+".md", "study", policyTables),
		docgen.WriteFile(policyBasePath+".svg", policyChart),
		docgen.RewriteTables(filepath.Join(pageDirectory, "routers.md"), "study", routerTables),
	)
}
