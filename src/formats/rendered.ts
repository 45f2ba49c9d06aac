// Whether a request's text is to be spoken or drawn. A placeholder cannot be restored in sound or a picture.

import type { JsonNode } from '../json/node.js';
import { hasAny, stringOf } from './request.js';

const ROUTE =
  /\/(?:audio\/speech|speech|speak|tts|images\/(?:generations|edits|variations)|videos(?:\/(?:.+\/)?(?:remix|edits|extensions|generations))?|video\/generations)$|\/(?:text-to-(?:speech|dialogue|image|video)|text2image|image2\w+|(?:image|video|sound)-generation|stable-image)(?:\/|$)|:(?:synthesize|predictLongRunning)$/;
const MODEL_IN_PATH = /\/models?\/(.+)$/;
const MODEL =
  /(?:^|[-_./])(?:tts|(?:gpt|gemini|qwen|grok|titan|glm)[\w.-]*-image|imagen|imagegeneration|dall-e|sora|veo|lyria|flux|nova-(?:canvas|reel)|stability|cosyvoice|t2[iv]|i2v)(?:$|[-_.:/\d])/i;
const CLIENT_TOOL = 'name function functionDeclarations function_declarations';
const OPTIONS = ['generationConfig', 'generation_config'];
const MODALITIES = ['modalities', 'responseModalities', 'response_modalities'];

const isRenderingModel = (name = ''): boolean => MODEL.test(name) && !/embed/i.test(name);

function asksForMedia(root: JsonNode): boolean {
  const holders = [root, ...OPTIONS.map((key) => root.get(key)), root.get('providerOptions')?.get('google')];
  const lists = holders.flatMap((holder) => MODALITIES.flatMap((key) => holder?.get(key)?.children ?? []));
  const format = root.get('response_format');
  const types = [format, ...(format?.children ?? [])].map((each) => each?.get('type'));
  return [...lists, ...types].some((kind) => /^(?:audio|image|video)$/i.test(stringOf(kind) ?? ''));
}

export function isRendered(root: JsonNode, path = ''): boolean {
  if (ROUTE.test(path)) return true;
  // A call to a tool needs its values back.
  if (root.get('tools')?.children.some((tool) => hasAny(tool, CLIENT_TOOL))) return false;
  return (
    asksForMedia(root) ||
    [stringOf(root.get('model') ?? root.get('modelId')), MODEL_IN_PATH.exec(path)?.[1]].some(
      isRenderingModel,
    ) ||
    [root, root.get('input')].some((each) => hasAny(each, 'voice') && hasAny(each, 'input text'))
  );
}
