package report

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
)

// A chart has either lines, which are drawn as SVG, or bars.
type chart struct {
	title, caption string
	format         func(float64) string
	lines          []line
	// categories name the places 0, 1, 2 of the x axis. Without them, formatX does.
	categories []string
	formatX    func(float64) string
	log        bool
	// scatter leaves marks unjoined, and draws a rule across at each of limits.
	scatter bool
	limits  []float64
	// timeline fills a row of the page, on an axis that need not start at 0. It
	// has a rule at each of steps, and its levels are drawn as a plain line.
	timeline bool
	steps    []float64
	levels   marks
	bars     []bar
	// dense bars take one line each, in columns.
	dense bool
}

type line struct {
	name  string
	marks marks
}

// A mark's whiskers reach below and above it by those amounts.
type mark struct{ x, y, below, above float64 }

type bar struct {
	label string
	value float64
	tone  tone
}

type marks []mark

func (m marks) Len() int                        { return len(m) }
func (m marks) XY(i int) (x, y float64)         { return m[i].x, m[i].y }
func (m marks) YError(i int) (float64, float64) { return m[i].below, m[i].above }

// The colours read on a light page and on a dark one.
var (
	palette = []color.RGBA{
		{0x3b, 0x82, 0xf6, 0xff}, {0xf0, 0x8c, 0x1e, 0xff}, {0x10, 0xa8, 0x7c, 0xff}, {0xd6, 0x4f, 0xa0, 0xff},
		{0x8b, 0x6c, 0xf0, 0xff}, {0x9a, 0x9a, 0x28, 0xff}, {0x1f, 0xb6, 0xd4, 0xff}, {0xb0, 0x68, 0x48, 0xff},
	}
	gridColour  = color.NRGBA{0x80, 0x88, 0x94, 0x40}
	limitColour = color.RGBA{0xe0, 0x44, 0x44, 0xff}
)

// The widths that a chart is drawn at. A wide one gets a row of the page to itself.
const narrowChart, wideChart = 370, 1000

// svg draws the chart's lines. The page's style sheet colours its text.
func (c *chart) svg(width vg.Length) (string, error) {
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color, grid.Horizontal.Width = nil, gridColour, 0.75
	p.Add(grid)
	for i, l := range c.lines {
		if err := c.addLine(p, l.marks, palette[i%len(palette)]); err != nil {
			return "", err
		}
	}
	for _, limit := range c.limits {
		rule := plotter.NewFunction(func(float64) float64 { return limit })
		rule.Color, rule.Dashes, rule.Samples = limitColour, []vg.Length{4, 3}, 2
		p.Add(rule)
		p.Y.Min, p.Y.Max = min(p.Y.Min, limit), max(p.Y.Max, limit)
	}
	// Only a damaged file has such values, and no axis could be ruled for them.
	if extent := max(p.X.Max, p.Y.Max, -p.Y.Min); !(extent < 1e30) {
		return "", errors.New("its values are out of range")
	}
	c.scaleX(&p.X, width)
	c.scaleY(&p.Y)
	if err := c.addSteps(p); err != nil {
		return "", err
	}
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Width, axis.Tick.Width, axis.Tick.Length, axis.Padding = 0, 0, 0, 7
		axis.Tick.Label.Font.Variant, axis.Tick.Label.Font.Size = "Sans", 12
	}
	const height vg.Length = 230
	canvas := vgsvg.New(width, height)
	p.Draw(draw.Crop(draw.New(canvas), 2, -8, 2, -4))
	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}
	// Inline SVG needs no prologue, size or name spaces.
	_, body, _ := strings.Cut(out.String(), "<g ")
	return fmt.Sprintf(`<svg viewBox="0 0 %g %g"><g %s`, width, height, body), nil
}

func (c *chart) addLine(p *plot.Plot, m marks, colour color.RGBA) error {
	m = slices.SortedStableFunc(slices.Values(m), func(a, b mark) int { return cmp.Compare(a.x, b.x) })
	path, dots, err := plotter.NewLinePoints(m)
	if err != nil {
		return err
	}
	path.Color, path.Width = colour, 1.75
	dots.Color, dots.Shape, dots.Radius = colour, draw.CircleGlyph{}, 2.75
	switch {
	case c.scatter || c.timeline:
		dots.Color, dots.Radius = color.NRGBA{colour.R, colour.G, colour.B, 0xb0}, 2.25
		p.Add(dots)
	case len(m) > 40:
		path.Width = 1.25
		p.Add(path)
	default:
		p.Add(path, dots)
	}
	if slices.ContainsFunc(m, func(k mark) bool { return k.below+k.above > 0 }) {
		whiskers, err := plotter.NewYErrorBars(m)
		if err != nil {
			return err
		}
		whiskers.Color, whiskers.CapWidth = colour, 5
		if c.timeline {
			whiskers.Color, whiskers.CapWidth = color.NRGBA{colour.R, colour.G, colour.B, 0x50}, 0
		}
		p.Add(whiskers)
	}
	return nil
}

// addSteps follows the scaling, since its rules span the y axis.
func (c *chart) addSteps(p *plot.Plot) error {
	if c.levels == nil {
		return nil
	}
	level, err := plotter.NewLine(c.levels)
	if err != nil {
		return err
	}
	level.Color, level.Width = palette[1], 1.75
	p.Add(level)
	for _, x := range c.steps {
		rule, err := plotter.NewLine(marks{{x: x, y: p.Y.Min}, {x: x, y: p.Y.Max}})
		if err != nil {
			return err
		}
		rule.Color, rule.Dashes = limitColour, []vg.Length{4, 3}
		p.Add(rule)
	}
	return nil
}

func (c *chart) scaleX(axis *plot.Axis, width vg.Length) {
	if c.categories == nil {
		axis.Min, axis.Max = 0, max(axis.Max, 1)
		axis.Tick.Marker = roundTicks(axis.Min, axis.Max, c.formatX)
		return
	}
	mostLabels := 8
	if c.scatter {
		mostLabels = 34
	}
	if c.timeline {
		mostLabels = int(width) / (12 * max(len(c.categories[0]), 10))
	}
	var ticks plot.ConstantTicks
	for i := 0; i < len(c.categories); i += (len(c.categories) + mostLabels - 1) / mostLabels {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: plain.Line(c.categories[i])})
	}
	axis.Min, axis.Max, axis.Tick.Marker = -0.4, float64(len(c.categories))-0.6, ticks
}

func (c *chart) scaleY(axis *plot.Axis) {
	switch {
	case c.log:
		low, high := math.Floor(math.Log10(max(axis.Min, 1))), math.Floor(math.Log10(max(axis.Max, 1)))+1
		var ticks plot.ConstantTicks
		for power := low; power <= high; power++ {
			ticks = append(ticks, plot.Tick{Value: math.Pow(10, power), Label: tickLabel(c.format(math.Pow(10, power)))})
		}
		axis.Min, axis.Max, axis.Scale, axis.Tick.Marker = math.Pow(10, low), math.Pow(10, high), logScale{}, ticks
		return
	case c.scatter:
		margin := max(axis.Max-axis.Min, 1) / 10
		axis.Min, axis.Max = axis.Min-margin, axis.Max+margin
	case c.timeline:
		// An axis that spans at least 20% keeps noise from looking like a trend.
		margin := max((axis.Max-axis.Min)/10, (0.2*axis.Max-(axis.Max-axis.Min))/2, 1e-9)
		axis.Min, axis.Max = max(axis.Min-margin, 0), axis.Max+margin
	default:
		// An axis from zero keeps noise from looking like a trend.
		axis.Min, axis.Max = 0, max(axis.Max*1.15, 1e-9)
	}
	axis.Tick.Marker = roundTicks(axis.Min, axis.Max, c.format)
}

// logScale is plot.LogScale, except that a whisker down to 0 does not panic.
type logScale struct{}

func (logScale) Normalize(low, high, x float64) float64 {
	return plot.LogScale{}.Normalize(low, high, max(x, low))
}

// roundTicks steps by 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64, format func(float64) string) plot.ConstantTicks {
	const mostSteps = 6
	step := math.Pow(10, math.Floor(math.Log10((high-low)/mostSteps)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > mostSteps {
			step *= factor
		}
	}
	var ticks plot.ConstantTicks
	for i := range mostSteps + 1 {
		if value := (math.Ceil(low/step) + float64(i)) * step; value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: tickLabel(format(value))})
		}
	}
	return ticks
}

// tickLabel drops zeros after the point: 1.00 ms becomes 1 ms.
func tickLabel(text string) string {
	number := text[:len(text)-len(strings.TrimLeft(text, "+-0123456789."))]
	if !strings.Contains(number, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".") + text[len(number):]
}

func cssColour(i int) string {
	c := palette[i%len(palette)]
	return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)
}
