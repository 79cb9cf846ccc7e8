install_data('copyright', install_dir: get_option('datadir') / 'doc' / 'stint')

if get_option('perf_link')
  meson.add_install_script('link-perf', get_option('prefix') / get_option('bindir'))
endif
