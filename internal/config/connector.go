package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
)

// connectorValue is the value of --kv-connector: one name, or the members of a multi-connector separated by +.
type connectorValue struct{ target *[]simulate.Connector }

func newConnectorValue(target *[]simulate.Connector) flagvalue.Value { return connectorValue{target} }

var errNestedConnector = errors.New(
	"multi-connectors cannot be nested; specify all members in one list, as in push+lmcache")

func (connectorValue) Type() string     { return "NAME" }
func (v connectorValue) JSON() string   { return strconv.Quote(v.String()) }
func (v connectorValue) String() string { return joinNames(*v.target, "+") }

func joinNames[T ~string](names []T, separator string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, separator)
}

// readList reads a config file's `kv-connector: [push, lmcache]`.
func (v connectorValue) readList(members []*document.Node) error {
	var names []string
	for _, member := range members {
		if member.Kind == document.List || member.Kind == document.Object {
			return errNestedConnector
		}
		names = append(names, member.Text)
	}
	return v.Set(strings.Join(names, "+"))
}

func (v connectorValue) Set(text string) error {
	const multiPrefix, example = "multi", "as in push+lmcache"
	text = strings.ToLower(strings.TrimSpace(text))
	if suffix, ok := strings.CutPrefix(text, multiPrefix); ok && (suffix == "" || suffix[0] == ':') {
		text = strings.TrimPrefix(suffix, ":")
	}
	if text == "" || text == flagvalue.None {
		return errors.New("a connector is required to transfer KV to decode replicas; " +
			"specify one, or the members of a multi-connector, " + example)
	}
	var members []simulate.Connector
	for item := range strings.SplitSeq(strings.ReplaceAll(text, ",", "+"), "+") {
		var member simulate.Connector
		err := flagvalue.NewChoice(&member, simulate.Connectors()).Set(item)
		switch {
		case strings.HasPrefix(strings.TrimSpace(item), multiPrefix):
			return errNestedConnector
		case err != nil:
			return fmt.Errorf("unknown connector %s; %w, or several, %s", humanize.QuoteInput(item), err, example)
		case slices.Contains(members, member):
			return fmt.Errorf("duplicate connector %s; remove one", member)
		}
		members = append(members, member)
	}
	*v.target = members
	return nil
}
