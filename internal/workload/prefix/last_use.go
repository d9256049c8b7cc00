package prefix

// A LastUseTable records which request last used each block of a set of chains. A chain is always used from its first
// block, so the uses of a chain form a stack, with the most recent and shallowest use on top.
type LastUseTable[K comparable] map[K][]chainUse

// A chainUse records that the request at requestIndex used the blocks of a chain below endDepth.
type chainUse struct{ requestIndex, endDepth int32 }

// RecordUse records requestIndex as the last user of span in the chain that key identifies. It calls visit, in order of
// depth, for each range [startDepth, endDepth) of span whose last user was previousIndex.
func (t LastUseTable[K]) RecordUse(
	key K,
	span Span,
	requestIndex int32,
	visit func(previousIndex, startDepth, endDepth int32),
) {
	stack, spanEndDepth := t[key], int32(span.EndDepth)
	for startDepth := int32(span.StartDepth); len(stack) > 0 && startDepth < spanEndDepth; {
		lastUse := stack[len(stack)-1]
		endDepth := min(lastUse.endDepth, spanEndDepth)
		visit(lastUse.requestIndex, startDepth, endDepth)
		startDepth = endDepth
		if endDepth == lastUse.endDepth {
			stack = stack[:len(stack)-1]
		}
	}
	t[key] = append(stack, chainUse{requestIndex, spanEndDepth})
}
