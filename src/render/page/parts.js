// Unpacks the parts that the page carries. render/flame/page_part.h describes them.

/** @param {string} id */
export function hasPart(id) {
  return Boolean(document.getElementById(id));
}

/**
 * Its JSON, and a function that gives its numbers one by one.
 * @param {string} id
 * @returns {Promise<{head: any, next: () => number}>}
 */
export async function openPart(id) {
  const text = atob(document.getElementById(id)?.textContent || "");
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const inflater = new (/** @type {any} */ (window).DecompressionStream)("deflate");
  const bytes = new Uint8Array(await new Response(new Blob([packed]).stream().pipeThrough(inflater)).arrayBuffer());
  let at = bytes.indexOf(0);
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));

  function next() {
    let value = 0;
    for (let unit = 1; ; unit *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * unit;
      if (!(byte & 128)) return value;
    }
  }
  return { head, next };
}
