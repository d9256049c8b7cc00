package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
)

func isByteInput(input report.Input) bool { return input.Unit == "bytes" }

// parseConfig returns the parsed config of a report, or nil if the report has none.
func parseConfig(configJSON []byte) *document.Node {
	config, _ := document.ParseJSON(configJSON)
	return config
}

func addInput(p *page, input report.Input, config *document.Node) {
	p.isByteUnit = isByteInput(input)
	unit := p.unitName()
	items := []string{
		input.Format, humanize.FormatCount(input.Requests, "request"),
		humanize.FormatCount(input.PromptTokens, "prompt "+unit),
		humanize.FormatCount(input.OutputTokens, "output "+unit),
	}
	if input.SkippedLines > 0 {
		items = append(items, humanize.FormatCount(input.SkippedLines, "invalid line")+" skipped")
	}
	if rejectedCount := derefOrZero(input.RejectedRequests); rejectedCount > 0 {
		items = append(items, humanize.FormatInt(rejectedCount)+" more that vLLM would reject")
	}
	if mediaPartCount := derefOrZero(input.MediaParts); mediaPartCount > 0 {
		items = append(items, humanize.FormatCount(mediaPartCount, "media part")+" of unknown length")
	}
	p.addProperty("Trace", ", ", items...)
	if name := config.Field("tokenizer").Field("name"); input.Tokenized() && name.HasKind(document.String) {
		p.addProperty("Tokenizer", "", name.String())
	}
}

var timingDescriptions = map[string]string{
	"linear":     "set by the --step-* flags",
	"roofline":   "estimated from data sheets; 'kvlens calibrate' fits them to your server",
	"calibrated": "fitted to measured runs",
}

// addSetup adds the properties that describe the trace and the deployment of r. config is the parsed r.Config.
func addSetup(p *page, r *report.Simulation, config *document.Node) {
	addInput(p, r.Input, config)
	if r.Cluster != nil {
		addTopology(p, r.Cluster)
	}
	replicaPools := listReplicaPools(r)
	var timingSources []string
	for i, replicaPool := range replicaPools {
		label, items := roleLabels[replicaPool.Role], describeEngine(config, &replicaPool)
		if hardware := replicaPool.Hardware; hardware != nil && label == "" {
			p.addProperty("Model", ", ", describeHardware(hardware),
				humanize.FormatBytes(hardware.WeightBytes)+" of weights and "+
					humanize.FormatBytes(hardware.KVBytes)+" a token on each")
		} else if hardware != nil {
			items = slices.Insert(items, 0, describeHardware(hardware))
		}
		if i == 0 {
			items = append(items, describeTiers(r)...)
		}
		p.addProperty(cmp.Or(label, "Engine"), ", ", items...)
		timingSources = append(timingSources, replicaPool.Timing.Source)
	}
	timingSources = slices.Compact(timingSources)
	for i, source := range timingSources {
		if len(timingSources) > 1 {
			p.addProperty("Times", ": ", replicaPools[i].Role, source, timingDescriptions[source])
		} else {
			p.addProperty("Times", ": ", source, timingDescriptions[source])
		}
	}
}

func describeHardware(hardware *report.Hardware) string {
	return fmt.Sprintf("%s on %d x %s", hardware.Model, hardware.TensorParallelSize, hardware.GPU)
}

// lookupReplicaSetting returns the value of flagName in config for the replica pool whose role is role.
func lookupReplicaSetting(config *document.Node, role, flagName string) *document.Node {
	return cmp.Or(config.Field(role+"."+flagName), config.Field(flagName))
}

func describeEngine(config *document.Node, replicaPool *report.ReplicaPool) []string {
	lookupSetting := func(flagName string) *document.Node {
		return lookupReplicaSetting(config, replicaPool.Role, flagName)
	}
	blocksText := humanize.FormatCount(replicaPool.CapacityBlocks+1, "GPU block")
	blockSize, err := strconv.Atoi(lookupSetting("block-size").String())
	if err != nil { // a report from the Go API has no config
		return []string{blocksText}
	}
	items := []string{
		lookupSetting("scheduling-policy").String(), blocksText + " of " + humanize.FormatCount(blockSize, "token"),
	}
	if bound := lookupSetting("starvation-bound"); !bound.IsNull() {
		items = append(items, "starvation bound of "+bound.String()+" (not in vLLM)")
	}
	if lookupSetting("async-scheduling").String() == "true" {
		items = append(items, "async scheduling")
	}
	if lookupSetting("enable-prefix-caching").String() == "false" {
		items = append(items, "prefix caching off")
	}
	return items
}

func describeTiers(r *report.Simulation) (items []string) {
	for _, tier := range r.Tiers {
		sizeText := humanize.FormatCount(tier.CapacityBlocks, "block")
		if tier.CapacityBytes != nil {
			sizeText = fmt.Sprintf("%s (%s)", humanize.FormatBytes(*tier.CapacityBytes),
				humanize.FormatCount(tier.CapacityTokens, "token"))
		}
		if countJoinedReplicas(&listReplicaPools(r)[0]) > 1 {
			sizeText += " in total"
		}
		items = append(items, tier.Kind+" tier of "+sizeText)
	}
	return items
}
