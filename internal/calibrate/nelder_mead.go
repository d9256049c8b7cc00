package calibrate

import (
	"cmp"
	"slices"
)

// A nelderMead is a Nelder-Mead optimizer with the adaptive coefficients of Gao and Han. It replaces a library
// implementation, whose multiply-adds are fused on some processors, so that a fit is identical on every architecture.
type nelderMead struct {
	computeLoss func(point []float64) float64
	// initialSize is the edge length of the initial simplex along each axis.
	initialSize float64
	// The optimizer stops when shouldStop returns true, or after maxStalledSteps steps that together reduce the loss
	// by less than tolerance.
	shouldStop      func() bool
	maxStalledSteps int
	tolerance       float64
}

type vertex struct {
	point []float64
	loss  float64
}

// findMinimum starts at initialPoint, and returns the evaluated point with the lowest loss.
func (n nelderMead) findMinimum(initialPoint []float64) []float64 {
	simplex := []vertex{{initialPoint, n.computeLoss(initialPoint)}}
	for axis := range initialPoint {
		point := slices.Clone(initialPoint)
		point[axis] += n.initialSize
		simplex = append(simplex, vertex{point, n.computeLoss(point)})
	}
	for referenceLoss, stalledSteps := simplex[0].loss, 0; ; stalledSteps++ {
		slices.SortStableFunc(simplex, func(a, b vertex) int { return cmp.Compare(a.loss, b.loss) })
		if simplex[0].loss < referenceLoss-n.tolerance {
			referenceLoss, stalledSteps = simplex[0].loss, 0
		}
		if stalledSteps >= n.maxStalledSteps || n.shouldStop() {
			return simplex[0].point
		}
		n.updateSimplex(simplex)
	}
}

// updateSimplex replaces the worst vertex of simplex, which must be sorted by loss. If no candidate is better, it
// shrinks simplex towards the best vertex.
func (n nelderMead) updateSimplex(simplex []vertex) {
	dimension := len(simplex) - 1
	bestVertex, worstVertex := simplex[0], simplex[dimension]
	centroid := make([]float64, dimension)
	for _, otherVertex := range simplex[:dimension] {
		for axis, coordinate := range otherVertex.point {
			centroid[axis] += coordinate / float64(dimension)
		}
	}
	clampedDimension := float64(max(dimension, 2))
	expansion, contraction, shrinkage := 1+2/clampedDimension, 0.75-0.5/clampedDimension, 1-1/clampedDimension

	candidate := n.interpolateVertex(centroid, worstVertex.point, -1)
	switch {
	case candidate.loss < bestVertex.loss:
		expandedVertex := n.interpolateVertex(centroid, worstVertex.point, -expansion)
		if expandedVertex.loss < candidate.loss {
			candidate = expandedVertex
		}
	case candidate.loss >= simplex[dimension-1].loss:
		contractionTarget := worstVertex
		if candidate.loss < worstVertex.loss {
			contractionTarget = candidate
		}
		candidate = n.interpolateVertex(centroid, contractionTarget.point, contraction)
		if candidate.loss >= contractionTarget.loss {
			for i := 1; i <= dimension; i++ {
				simplex[i] = n.interpolateVertex(bestVertex.point, simplex[i].point, shrinkage)
			}
			return
		}
	}
	simplex[dimension] = candidate
}

// interpolateVertex returns the vertex at origin + fraction*(target-origin).
func (n nelderMead) interpolateVertex(origin, target []float64, fraction float64) vertex {
	point := make([]float64, len(origin))
	for axis := range point {
		point[axis] = origin[axis] + float64(fraction*(target[axis]-origin[axis]))
	}
	return vertex{point, n.computeLoss(point)}
}
