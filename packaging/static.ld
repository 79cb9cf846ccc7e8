/* Added to the linker's own script for the static file. The tables for unwinding are a fifteenth of it, and nothing
 * in it throws or cancels a thread. They would serve only to profile stint itself, which also takes its symbols. */
SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;
