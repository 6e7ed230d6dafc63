/**
 * A bundler plugin that packs split CommonJS chunks into their entry's file, as strings that are compiled on first
 * use. The result needs no other file of the build, so an upgrade cannot break a running process. It still starts
 * about as fast as its first chunk would alone. If the chunks were inlined as code, Node would parse them
 * all at each start. Even strings are slow to parse, so each stands in a comment, in a function that is never called.
 */
export function singleFile() {
  return {
    name: 'single-file',
    generateBundle(_, files) {
      const chunks = Object.values(files).filter(({ type }) => type === 'chunk');
      const entry = chunks.find(({ isEntry }) => isEntry);
      const [shebang = ''] = /^#!.*\n/.exec(entry.code) ?? [];
      const lines = chunks.map(({ fileName, code }) => `//./${fileName} ${asciiLiteral(code.replace(shebang, ''))}`);
      entry.code = [
        `${shebang}import { createRequire } from 'node:module';`,
        `const loaded = (${loadChunks})('./${entry.fileName}', import.meta.filename, createRequire(import.meta.url), () => {`,
        ...lines,
        '});',
        // A minified export may be called `in` or `do`, which is not a valid variable name.
        ...entry.exports.map((name) => `const _${name} = loaded.${name}; export { _${name} as ${name} };`),
        '',
      ].join('\n');
      for (const chunk of chunks) if (chunk !== entry) delete files[chunk.fileName];
    },
  };
}

/** This function's source is copied into the built file, so it may not refer to anything else in this module. */
function loadChunks(entry, filename, requireOutside, packed) {
  const lines = String(packed).split('\n').slice(1, -1);
  const sources = Object.fromEntries(
    lines.map((line) => [line.slice(2, line.indexOf(' ')), line.slice(line.indexOf(' '))]),
  );
  const modules = new Map();
  const require = Object.assign(
    (name) => (Object.hasOwn(sources, name) ? load(name) : requireOutside(name)),
    requireOutside,
  );
  function load(name) {
    if (!modules.has(name)) {
      const module = { exports: {} };
      modules.set(name, module);
      // Unlike `node:vm`, `new Function` keeps `import()` working, with paths relative to the built file.
      const evaluate = new Function(
        'exports',
        'module',
        'require',
        '__filename',
        `${JSON.parse(sources[name])}\n//# sourceURL=${name}`,
      );
      try {
        evaluate(module.exports, module, require, filename);
      } catch (error) {
        modules.delete(name);
        throw error;
      }
    }
    return modules.get(name).exports;
  }
  return load(entry);
}

/** Escapes all but ASCII, because a single wider character would double the whole file's memory and load time. */
function asciiLiteral(code) {
  return JSON.stringify(code).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
