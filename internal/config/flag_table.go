package config

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
)

// A trait is a property of a flag. Traits combine with |.
type trait uint32

const (
	// vllmArgument marks a flag that vllm serve has with the same name and meaning.
	vllmArgument trait = 1 << iota
	// vllmNameConflict marks a flag that vllm serve has with the same name and another meaning.
	vllmNameConflict
	// serverSetting marks a flag that describes a measured server. kvlens calibrate accepts the flag, and a calibration
	// stores its value.
	serverSetting
	// commonToReplicaPools marks an engine flag that has no --prefill.FLAG and --decode.FLAG forms.
	commonToReplicaPools
	// describesHardware marks a flag of the model or the GPUs. Setting any flag with this trait assigns a model and
	// GPUs to the engine.
	describesHardware
	// affectsBlockPoolEstimate marks a flag that the estimated size of the block pool depends on.
	affectsBlockPoolEstimate
	// affectsTokenBytes marks a flag that the KV bytes of a token depend on.
	affectsTokenBytes
	// affectsTraceBlockSize marks a flag that the default block size of an analysis depends on.
	affectsTraceBlockSize
	// hasFixedDefault marks a hardware flag whose default is the same on every vLLM server.
	hasFixedDefault
	// setsBlockPoolSize marks a flag that sets the size of the block pool. Within one layer, the first row with this
	// trait takes precedence, as in vLLM.
	setsBlockPoolSize
	// setsReplicaTotal marks a flag that sets the replica count of all replica pools together.
	setsReplicaTotal
	// replicaEvent marks a flag that adds or names replicas, and therefore applies to one replica pool.
	replicaEvent
	// derivedWhenAuto marks a flag whose value is derived from other flags if the flag is set to auto.
	derivedWhenAuto
	// derivedWhenUnset marks a flag whose value is derived from other flags if the flag is unset.
	derivedWhenUnset
	// namesServerFile marks a flag whose value, in a server's config file, may be a path on that server.
	namesServerFile
	// identifiesReplayConfig marks a rarely set flag that the config of every replay contains.
	identifiesReplayConfig
	// omittedWhenZero marks a flag that a report's config omits while its value is false or 0.
	omittedWhenZero
	// rarelyUsed moves the flag's group to the end of the help.
	rarelyUsed
)

// A flagInfo contains the metadata of a flag: its name, help text, traits and conditions.
type flagInfo struct {
	name string
	// usage is the help text. flagRow.bind replaces choicesPlaceholder in usage with the names that the flag accepts.
	usage  string
	traits trait
	// isReported reports whether the config of a replay contains the flag. If isReported is nil, every config contains
	// the flag.
	isReported func(*runState) bool
	// isAssumed reports whether the flag's default is an assumption about the user's deployment. A nil function is
	// equivalent to false.
	isAssumed func(*runState) bool
	// missingPrerequisite returns the unset flags that this cluster flag requires in order to have an effect, or "".
	missingPrerequisite func(*Options) string
	// group is the heading in the help.
	group string
}

const choicesPlaceholder = "{choices}"

func (f *flagInfo) hasTrait(t trait) bool { return f.traits&t != 0 }

// A flagRow defines a flag whose value is stored in a struct of type S.
type flagRow[S any] struct {
	flagInfo
	value binding[S]
}

// A binding connects a flag to its variable in a struct of type S.
type binding[S any] struct {
	newValue  func(*S) flagvalue.Value
	copyValue func(destination, source *S)
}

// bindField returns the binding to the field that selectField returns. newValue determines the flag's type.
func bindField[S, T any](newValue func(*T) flagvalue.Value, selectField func(*S) *T) binding[S] {
	return binding[S]{
		newValue:  func(target *S) flagvalue.Value { return newValue(selectField(target)) },
		copyValue: func(destination, source *S) { *selectField(destination) = *selectField(source) },
	}
}

// bindStruct returns the binding of a flag that sets several fields, and that has no --prefill.FLAG and --decode.FLAG
// forms.
func bindStruct[S any](newValue func(*S) flagvalue.Value) binding[S] {
	return binding[S]{newValue: newValue}
}

// bind returns the flag with its value stored in target.
func (r *flagRow[S]) bind(target *S) flagvalue.Flag {
	flag := flagvalue.Flag{
		Group: r.group, Name: r.name, Value: r.value.newValue(target), Usage: r.usage,
		IsRarelyUsed: r.hasTrait(rarelyUsed), HasVLLMNameConflict: r.hasTrait(vllmNameConflict),
	}
	if choice, ok := flag.Value.(flagvalue.Choice); ok && strings.Contains(r.usage, choicesPlaceholder) {
		flag.Usage = strings.Replace(r.usage, choicesPlaceholder, choice.FormatNames(), 1)
	}
	return flag
}

// A flagTable is a list of flag definitions, in the order of the help and of a report's config.
type flagTable[S any] []flagRow[S]

// newGroup returns rows with the help heading, and with commonTraits added to each row.
func newGroup[S any](heading string, commonTraits trait, rows flagTable[S]) flagTable[S] {
	for i := range rows {
		rows[i].group = heading
		rows[i].traits |= commonTraits
	}
	return rows
}

// nestTable converts table to a table for the struct S, which contains a T in the field that selectField returns.
func nestTable[S, T any](table flagTable[T], selectField func(*S) *T) flagTable[S] {
	outerTable := make(flagTable[S], len(table))
	for i := range table {
		innerBinding := table[i].value
		outerTable[i] = flagRow[S]{table[i].flagInfo, binding[S]{
			newValue: func(target *S) flagvalue.Value { return innerBinding.newValue(selectField(target)) },
			copyValue: func(destination, source *S) {
				innerBinding.copyValue(selectField(destination), selectField(source))
			},
		}}
	}
	return outerTable
}

// bind returns all flags of the table, with their values stored in target.
func (t flagTable[S]) bind(target *S) []flagvalue.Flag {
	return t.bindIf(target, func(*flagInfo) bool { return true })
}

// bindIf is like bind for the rows that isIncluded accepts.
func (t flagTable[S]) bindIf(target *S, isIncluded func(*flagInfo) bool) []flagvalue.Flag {
	flags := make([]flagvalue.Flag, 0, len(t))
	for i := range t {
		if isIncluded(&t[i].flagInfo) {
			flags = append(flags, t[i].bind(target))
		}
	}
	return flags
}

// bindWithTrait is like bind for the rows that have requiredTrait.
func (t flagTable[S]) bindWithTrait(target *S, requiredTrait trait) []flagvalue.Flag {
	return t.bindIf(target, func(info *flagInfo) bool { return info.hasTrait(requiredTrait) })
}

// listNames returns the names of the rows that have requiredTrait.
func (t flagTable[S]) listNames(requiredTrait trait) (names []string) {
	for i := range t {
		if t[i].hasTrait(requiredTrait) {
			names = append(names, t[i].name)
		}
	}
	return names
}

// findInfo returns the flagInfo of the flag flagName, or nil if t has no such row.
func (t flagTable[S]) findInfo(flagName string) *flagInfo {
	for i := range t {
		if t[i].name == flagName {
			return &t[i].flagInfo
		}
	}
	return nil
}

// appendUsage appends suffix to the help text of the element of flags whose name is flagName.
func appendUsage(flags []flagvalue.Flag, flagName, suffix string) {
	flags[slices.IndexFunc(flags, func(flag flagvalue.Flag) bool { return flag.Name == flagName })].Usage += suffix
}

// NewFlagSet returns a flag set that defines flags.
func NewFlagSet(flags []flagvalue.Flag) *pflag.FlagSet {
	flagSet := &pflag.FlagSet{}
	flagSet.SetNormalizeFunc(flagvalue.NormalizeName)
	flagvalue.DefineFlags(flagSet, flags)
	return flagSet
}
