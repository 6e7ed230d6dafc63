// Files in every encoding and state of damage, with the text that each must be read as.

const MARK = '\ufeff';
const utf8 = (text) => Buffer.from(text);
const bytes = (text) => Buffer.from(text, 'latin1');
const utf16le = (text) => Buffer.from(text, 'utf16le');
const utf16be = (text) => utf16le(text).swap16();
const utf32le = (text) => Buffer.from(Uint32Array.from(text, (character) => character.codePointAt(0)).buffer);
const utf32be = (text) => utf32le(text).swap32();
const joined = (...parts) => Buffer.concat(parts);

const ASCII = 'goal: fix it\n';
const WIDE = 'goal: café 日本 😀\n';
const CHINESE = `goal: ${'修复登录页面的错误并添加测试'.repeat(6)}\n`;
const RUSSIAN = 'goal: исправить ошибку на странице входа\n';
const FILLER = '# a comment\n'.repeat(1000);
const NOT_TEXT = /not a text file|binary file/;

const readsAs = (content, text) => ({ content, asDocument: text, byTools: text });
const onlyAsDocument = (content, text) => ({ content, asDocument: text, byTools: NOT_TEXT });
const shortLatin1 = (text) => [`Latin-1, ${text}`, readsAs(bytes(`goal: ${text}`), `goal: ${text}`)];

/**
 * `asDocument` is what errand reads from a settings, tasks or context file, and `byTools` is what `read_file` shows.
 * A regular expression stands for an error. Every file that the tools can read has the word "goal" once.
 */
export const ENCODED_FILES = {
  ASCII: readsAs(utf8(ASCII), ASCII),
  'ASCII with terminal escapes': readsAs(utf8('goal: \x1b[1mbold\x1b(B\x1b[m\n'), 'goal: \x1b[1mbold\x1b(B\x1b[m\n'),
  'UTF-8': readsAs(utf8(WIDE), WIDE),
  'UTF-8 with one accent': readsAs(utf8('goal: é'), 'goal: é'),
  'UTF-8 with one late accent': readsAs(utf8(`${FILLER}goal: é`), `${FILLER}goal: é`),
  'UTF-8 with a replacement character': readsAs(utf8('goal: \ufffd'), 'goal: \ufffd'),
  'UTF-8 with a mark': readsAs(utf8(MARK + WIDE), WIDE),
  'UTF-8 with a mark on each joined part': {
    content: utf8(`${MARK}a: 1\n${MARK}goal: é\n`),
    asDocument: 'a: 1\ngoal: é\n',
    byTools: `a: 1\n${MARK}goal: é\n`,
  },

  'UTF-16LE with a mark': readsAs(utf16le(MARK + WIDE), WIDE),
  'UTF-16BE with a mark': readsAs(utf16be(MARK + WIDE), WIDE),
  'UTF-16LE, ASCII': onlyAsDocument(utf16le(ASCII), ASCII),
  'UTF-16BE, ASCII': onlyAsDocument(utf16be(ASCII), ASCII),
  'UTF-16LE, two characters': onlyAsDocument(utf16le('{}'), '{}'),
  'UTF-16LE, mixed scripts': onlyAsDocument(utf16le(WIDE), WIDE),
  'UTF-16BE, mixed scripts': onlyAsDocument(utf16be(WIDE), WIDE),
  'UTF-16LE, Chinese': onlyAsDocument(utf16le(CHINESE), CHINESE),
  'UTF-16BE, Chinese': onlyAsDocument(utf16be(CHINESE), CHINESE),
  'UTF-16LE, Russian': onlyAsDocument(utf16le(RUSSIAN), RUSSIAN),
  'UTF-16BE, Russian': onlyAsDocument(utf16be(RUSSIAN), RUSSIAN),

  'UTF-32LE': onlyAsDocument(utf32le(ASCII), NOT_TEXT),
  'UTF-32BE': onlyAsDocument(utf32be(ASCII), NOT_TEXT),
  'UTF-32BE with a mark': onlyAsDocument(utf32be(MARK + ASCII), NOT_TEXT),
  // This mark starts with the mark of UTF-16LE.
  'UTF-32LE with a mark': { content: utf32le(`${MARK}ab`), asDocument: NOT_TEXT, byTools: '\0a\0b\0' },

  ...Object.fromEntries(
    ['é', 'café', 'Größe', 'año', '£5', '20 °C', '½ µs', 'Ærø på Þórsmörk', 'não é', 'déjà vu à Noël'].map(shortLatin1),
  ),
  'Latin-1 with one late accent': readsAs(bytes(`${FILLER}goal: é\n`), `${FILLER}goal: é\n`),
  'Windows-1252 punctuation': {
    content: bytes('goal: \x93it\x92s\x94 \x96 5 \x80\n'),
    asDocument: 'goal: “it’s” – 5 €\n',
    byTools: 'goal: \x93it\x92s\x94 \x96 5 \x80\n',
  },
  'bytes that Windows-1252 leaves out': readsAs(bytes('goal: \x81\x8d\x8f\x90\x9d'), 'goal: \x81\x8d\x8f\x90\x9d'),

  'UTF-8 with a stray byte': {
    content: joined(utf8('a: é ü\ngoal: '), bytes('\xe9\n')),
    asDocument: /line 2: this mixes UTF-8 with another encoding/,
    byTools: 'a: Ã© Ã¼\ngoal: é\n',
  },
  'UTF-8 that ends inside a character': {
    content: utf8('goal: éé').subarray(0, -1),
    asDocument: /line 1: this mixes UTF-8 with another encoding/,
    byTools: 'goal: Ã©Ã',
  },
  'Latin-1 behind the mark of UTF-8': {
    content: joined(utf8(MARK), bytes('goal: é\n')),
    asDocument: /line 1: this mixes UTF-8 with another encoding/,
    byTools: 'ï»¿goal: é\n',
  },
  'UTF-16LE that ends inside a character': {
    content: joined(utf16le(MARK + ASCII), bytes('x')),
    asDocument: NOT_TEXT,
    byTools: ASCII,
  },
  'UTF-16BE that ends inside a character': {
    content: joined(utf16be(MARK + ASCII), bytes('x')),
    asDocument: NOT_TEXT,
    byTools: ASCII,
  },
  'UTF-16LE with half of a surrogate pair': {
    content: utf16le(`${MARK}goal: \ud83d!`),
    asDocument: 'goal: \ud83d!',
    byTools: 'goal: \ufffd!',
  },

  'a PNG image': onlyAsDocument(bytes('\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0'), NOT_TEXT),
  'only zeros': onlyAsDocument(Buffer.alloc(64), NOT_TEXT),
  'text with an early zero': onlyAsDocument(utf8(`goal: \0${FILLER}\n`), NOT_TEXT),
  'text with a late zero': {
    content: utf8(`${FILLER}goal: \0\n`),
    asDocument: NOT_TEXT,
    byTools: `${FILLER}goal: \0\n`,
  },
};
