export function drawComparables() {}
