// Package fused has the violations that the floating-point checks must report.
package fused

import "math"

func MultiplyAdd(a, x, b float64) float64 { return a*x + b }

func ComputeExp(x float64) float64 { return math.Exp(x) }
