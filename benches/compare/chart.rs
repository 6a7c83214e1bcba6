//! The main job's figures as a bar chart.

/// Each bar is its group, its name and its nanoseconds.
pub fn draw(bars: &[(&str, &str, f64)]) -> String {
    let longest = bars.iter().map(|bar| bar.2).fold(0.0, f64::max);
    let (mut body, mut y, mut heading) = (String::new(), 30, "");
    for &(group, name, nanos) in bars {
        if group != heading {
            (heading, y) = (group, y + 30);
            body += &format!("<text x='12' y='{y}' font-weight='bold'>{group}</text>\n");
        }
        y += 20;
        let (width, colour) = (nanos / longest * 420.0, if name == "seqno" { "#c6302b" } else { "#9aa4ad" });
        body += &format!(
            "<text x='24' y='{y}'>{name}</text><rect x='160' y='{}' width='{width:.0}' height='14' fill='{colour}'/>\
             <text x='{:.0}' y='{y}'>{nanos:.0}</text>\n",
            y - 12,
            width + 166.0
        );
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='26' font-size='15'>Server CPU per number, pipelined, in nanoseconds</text>\n{body}</svg>\n",
        y + 16
    )
}
