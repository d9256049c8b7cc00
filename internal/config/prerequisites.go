package config

import (
	"slices"

	"github.com/kvlens/kvlens/simulate"
)

// The functions of this file are values of flagInfo.missingPrerequisite.

const replicaCountFlagsText = "--prefill-replicas and --decode-replicas"

func requireReplicaPools(o *Options) string {
	if o.isDisaggregated() {
		return ""
	}
	return replicaCountFlagsText
}

func requireRouter(routers ...simulate.Router) func(*Options) string {
	return func(o *Options) string {
		if slices.Contains(routers, o.cluster.Routing.Router) {
			return ""
		}
		return "--router " + joinNames(routers, " or ")
	}
}

func requireConnector(connector simulate.Connector) func(*Options) string {
	return func(o *Options) string {
		if !o.isDisaggregated() || slices.Contains(o.transfer.Connectors, connector) {
			return requireReplicaPools(o)
		}
		return "--kv-connector " + string(connector)
	}
}

func requireTransferBandwidth(o *Options) string {
	if !o.isDisaggregated() || o.transfer.PerToken == 0 {
		return requireReplicaPools(o)
	}
	return "--kv-transfer-per-token none"
}

func requireFillGate(o *Options) string {
	if o.transfer.Gate.Size > 0 {
		return ""
	}
	return "--fill-gate"
}

// findMissingPrerequisite returns the result of info.missingPrerequisite, or "" if that function is nil.
func (o *Options) findMissingPrerequisite(info *flagInfo) string {
	if info.missingPrerequisite == nil {
		return ""
	}
	return info.missingPrerequisite(o)
}
