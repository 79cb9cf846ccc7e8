library_sources += files(
  'browser.c',
  'code.c',
  'code_lines.c',
  'flame.c',
  'flame_layout.c',
  'outline.c',
  'popup.c',
  'scope.c',
  'screen.c',
  'scroller.c',
  'table.c',
  'zoom.c',
)

# ncurses is loaded only when the browser opens, so the build takes just its header.
cc.has_header('curses.h', required: true)
