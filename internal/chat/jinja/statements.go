package jinja

// A controlFlow is the way in which a statement completes. Used as a statement, it represents break or continue.
type controlFlow int

const (
	flowNormal controlFlow = iota
	flowBreak
	flowContinue
)

type statement interface{ execute(*renderer) controlFlow }

func (f controlFlow) execute(*renderer) controlFlow { return f }

// A block is a list of statements that execute in a new scope.
type block struct {
	statements []statement
	// shadowedNames are undefined in the block until their first assignment, even if Input.Variables defines the same
	// names.
	shadowedNames []string
}

type scopeStatement struct{ body block }

func (s *scopeStatement) execute(r *renderer) controlFlow { return r.executeBlock(&s.body, nil) }

type outputStatement struct {
	lineNumber int
	value      expression
}

func (s *outputStatement) execute(r *renderer) controlFlow {
	r.lineNumber = s.lineNumber
	// The parts of a concatenation are written separately, which avoids a copy of every message.
	var partsBuffer [8]string
	var value Value
	parts := partsBuffer[:0]
	if concatenation, ok := s.value.(*arithmeticExpr); ok {
		value, parts = concatenation.evaluateParts(r, parts)
	} else {
		value = r.evaluateExpression(s.value)
	}
	if len(parts) == 0 {
		parts = append(parts, r.formatStr(value))
	}
	r.lineNumber = s.lineNumber
	for _, text := range parts {
		r.writeOutput(text)
	}
	return flowNormal
}

// An errorStatement raises an error when it is executed.
type errorStatement struct {
	lineNumber int
	message    string
}

func (s *errorStatement) execute(r *renderer) controlFlow {
	r.lineNumber = s.lineNumber
	r.raiseError("%s", s.message)
	return flowNormal
}

type ifStatement struct{ branches []ifBranch }

type ifBranch struct {
	lineNumber int
	condition  expression
	statements []statement
}

func (s *ifStatement) execute(r *renderer) controlFlow {
	for i := range s.branches {
		branch := &s.branches[i]
		r.lineNumber = branch.lineNumber
		if IsTruthy(r.evaluateExpression(branch.condition)) {
			return r.executeStatements(branch.statements)
		}
	}
	return flowNormal
}

// An assignTarget is a variable name, or a tuple of elements to unpack a value into.
type assignTarget struct {
	name     string
	elements []assignTarget
}

func (t assignTarget) collectNames() (names []string) {
	if t.elements == nil {
		return []string{t.name}
	}
	for _, element := range t.elements {
		names = append(names, element.collectNames()...)
	}
	return names
}

func (r *renderer) assignValue(target assignTarget, value Value) {
	if target.elements == nil {
		r.setVariable(target.name, value)
		return
	}
	items := r.collectItems(value)
	if len(items) != len(target.elements) {
		r.raiseError("cannot unpack %d values into %d targets", len(items), len(target.elements))
	}
	for i, element := range target.elements {
		r.assignValue(element, items[i])
	}
}

type setStatement struct {
	lineNumber int
	target     assignTarget
	// attribute is non-empty if the statement assigns to an attribute of the namespace that target names.
	attribute string
	value     expression
}

func (s *setStatement) execute(r *renderer) controlFlow {
	r.lineNumber = s.lineNumber
	if s.attribute == "" {
		r.assignValue(s.target, r.evaluateExpression(s.value))
	} else if targetNamespace, ok := r.resolveVariable(s.target.name).(*namespace); ok {
		targetNamespace.Set(s.attribute, r.evaluateExpression(s.value))
	} else {
		r.raiseError("cannot assign an attribute of %s, which is not a namespace", s.target.name)
	}
	return flowNormal
}

type macroStatement struct {
	name       string
	parameters []string
	defaults   []expression // nil for a parameter without a default value
	body       block
}

func (m *macroStatement) execute(r *renderer) controlFlow {
	definingScope := r.scope
	r.chargeCost(entryCost)
	r.setVariable(m.name, &function{m.name, func(r *renderer, args arguments) Value {
		defer r.enterRecursion()()
		defer func(savedScope *scope, savedLineNumber int) {
			r.scope, r.lineNumber = savedScope, savedLineNumber
		}(r.scope, r.lineNumber)
		r.scope = &scope{parent: definingScope}
		boundArgs := r.bindArguments(args, 0, m.parameters...)
		for i, name := range m.parameters {
			r.setVariable(name, valueOrDefault(boundArgs[i], undefined{name: name}))
		}
		for i, name := range m.parameters {
			if boundArgs[i] == nil && m.defaults[i] != nil {
				r.setVariable(name, r.evaluateExpression(m.defaults[i]))
			}
		}
		return r.captureOutput(&m.body, r.scope)
	}})
	return flowNormal
}
