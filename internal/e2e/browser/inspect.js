// Evaluates to the fields of pageInspection in browser_test.go.
(() => {
	const selectAll = selector => [...document.querySelectorAll(selector)];

	// Returns the mean of the RGB components of a CSS color, from 0 to 1.
	const getBrightness = color =>
		color.match(/[\d.]+/g).slice(0, 3).reduce((sum, component) => sum + Number(component), 0) / 765;
	const backgroundBrightness = getBrightness(getComputedStyle(document.body).backgroundColor);
	const countLowContrast = (selector, property) => selectAll(selector).filter(
		element => Math.abs(getBrightness(getComputedStyle(element)[property]) - backgroundBrightness) < 0.25).length;

	const isChart = svg => svg.getBoundingClientRect().height > 100 && svg.querySelector('path[style*=series]');
	const isClipped = label => {
		const labelBox = label.getBoundingClientRect(), chartBox = label.closest('svg').getBoundingClientRect();
		return labelBox.left < chartBox.left - 1 || labelBox.right > chartBox.right + 1 ||
			labelBox.top < chartBox.top - 1 || labelBox.bottom > chartBox.bottom + 1;
	};

	return {
		IsDark: backgroundBrightness < 0.5,
		ScrollsHorizontally: document.documentElement.scrollWidth > innerWidth,
		Text: document.body.innerText,
		ChartCount: selectAll('svg').filter(isChart).length,
		LowContrastCount: countLowContrast('svg text', 'fill') +
			countLowContrast('path[style*="stroke:var(--series"]', 'stroke') + countLowContrast('td, dd, h1', 'color'),
		ExternalReferenceCount: selectAll('script, img, link, iframe, a').length +
			performance.getEntriesByType('resource').length,
		ClippedLabels: selectAll('svg text').filter(isClipped).map(label => label.textContent),
	};
})()
