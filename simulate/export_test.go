package simulate

import (
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/simulate/internal/cluster"
)

// ConcurrentUnbound is concurrent and not peer-bound, the one combination that no production connector has.
const ConcurrentUnbound Connector = "concurrent_unbound"

func init() {
	protocolFactories[ConcurrentUnbound] = func(d *Disaggregation, _, _ *engineInstance) cluster.Protocol {
		return cluster.DirectProtocol{IsConcurrent: true, LeaseMicros: costmodel.RoundToMicros(d.Lease)}
	}
}
