package vllmargs

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const transferConfigName = "kv-transfer-config"

// A transferTranslator collects the flag entries and notes that a --kv-transfer-config translates to.
type transferTranslator struct {
	*Notes
	lineNumber  int
	flagEntries []*document.Node
}

func (n *Notes) translateTransferConfig(entry *document.Node) (_ []*document.Node, err error) {
	translator := transferTranslator{Notes: n, lineNumber: entry.Line}
	if entry.Kind == document.Null {
		return nil, nil
	}
	if entry.IsScalar() {
		entry, _ = document.ParseConfig([]byte(entry.Text)) // the text may be secret, so the error is dropped
	}
	err = errors.New(`expected a JSON object such as {"kv_connector": "OffloadingConnector"}`)
	if entry.HasKind(document.Object) {
		fields := entry.Fields()
		if fields.Has("kv_load_failure_policy") {
			translator.setFlag("kv-load-failure-policy", fields.ReadString("kv_load_failure_policy"))
		}
		translator.readConnector(fields, true)
		err = fields.Err()
	}
	if err != nil {
		return nil, document.NewLineError(translator.lineNumber, transferConfigName, err.Error())
	}
	return translator.flagEntries, nil
}

func (t *transferTranslator) setFlag(flagName, value string) {
	t.flagEntries = slices.DeleteFunc(t.flagEntries, func(entry *document.Node) bool { return entry.Name == flagName })
	t.flagEntries = append(t.flagEntries, &document.Node{
		Name: flagName, Line: t.lineNumber, Kind: document.UntypedScalar, Text: value,
	})
}

func (t *transferTranslator) addUnmodelled(reason string, substituteFlagNames ...string) {
	t.UnmodelledSettings = append(t.UnmodelledSettings, UnmodelledSetting{
		Name: transferConfigName, Reason: reason, SubstituteFlagNames: substituteFlagNames,
	})
}

func (t *transferTranslator) addMissingStoreSize(connectorName, tierKind string) {
	t.addUnmodelled(fmt.Sprintf("the size of %s's store is not specified, so the replay has no store; "+
		"add --tier %s:SIZE",
		connectorName, tierKind), "tier", "external-blocks", "kv-offloading-size")
}

func (t *transferTranslator) readConnector(fields *document.Fields, isTopLevel bool) {
	fields.Require("specify a connector, such as OffloadingConnector", "kv_connector")
	name, extraConfig := fields.ReadString("kv_connector"), fields.ReadObject("kv_connector_extra_config")
	nameContainsAny := func(substrings ...string) bool {
		return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(name, substring) })
	}
	switch displayName := humanize.TruncateText(name, 60); {
	case name == "MultiConnector" && isTopLevel:
		for _, member := range extraConfig.ReadObjectList("connectors") {
			t.readConnector(member, false)
		}
	case nameContainsAny("OffloadingConnector", "CPUOffloadConnector") && extraConfig.Has("cpu_bytes_to_use"):
		sizeGiB := extraConfig.ReadFloat(0, limits.MaxTierBytes, "cpu_bytes_to_use") / (1 << 30)
		t.setFlag("kv-offloading-size", strconv.FormatFloat(math.Abs(sizeGiB), 'f', -1, 64)) // Abs converts -0 to 0
	case nameContainsAny("OffloadingConnector", "CPUOffloadConnector"):
		t.addMissingStoreSize(displayName, "cpu")
	case nameContainsAny("MooncakeStore"):
		t.addMissingStoreSize(displayName, "mooncake")
		if extraConfig.ReadBool("lookup_async") {
			t.setFlag("lookup-async", "true")
		}
	case nameContainsAny("LMCache"):
		t.addMissingStoreSize(displayName, "lmcache")
	case nameContainsAny("Nixl", "MoRIIO", "P2pNccl", "Mooncake"):
		t.addUnmodelled(displayName+" transfers KV from prefill to decode servers, "+
			"but the replay is not disaggregated; add --prefill-replicas, --decode-replicas and --kv-connector",
			"prefill-replicas", "decode-replicas")
	default:
		t.addUnmodelled("unsupported connector "+humanize.QuoteInput(name)+"; if it is a KV store, "+
			"specify the most similar kind with --tier",
			"tier")
	}
}
