"""Presidio's engines in this process, for bench/service.mjs. It reads one job as JSON, and writes one answer."""

import json
import sys
import time

import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import NlpEngineProvider
from presidio_anonymizer import AnonymizerEngine, DeanonymizeEngine
from presidio_anonymizer.services.app_entities_convertor import AppEntitiesConvertor as Convertor

# Its own list of domains, in place of a download.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)


def analyzer_with(engine, model):
    models = [{"lang_code": "en", "model_name": model}]
    provider = NlpEngineProvider(nlp_configuration={"nlp_engine_name": engine, "models": models})
    return AnalyzerEngine(nlp_engine=provider.create_engine())


def texts_a_second(analyzer, warm_up, texts):
    for text in warm_up[:50]:
        analyzer.analyze(text, "en")
    start = time.perf_counter()
    for text in texts:
        analyzer.analyze(text, "en")
    return len(texts) / (time.perf_counter() - start)


def analyze(analyzer, request):
    results = [dict(result.to_dict()) for result in analyzer.analyze(**request)]
    for result in results:
        del result["recognition_metadata"]
    return results


def anonymize(request):
    spans = Convertor.analyzer_results_from_json(request["analyzer_results"])
    operators = Convertor.operators_config_from_json(request.get("anonymizers"))
    return json.loads(AnonymizerEngine().anonymize(request["text"], spans, operators).to_json())


def deanonymize(request):
    spans = Convertor.deanonymize_entities_from_json(request)
    operators = Convertor.operators_config_from_json(request["deanonymizers"])
    return json.loads(DeanonymizeEngine().deanonymize(request["text"], spans, operators).to_json())


job = json.load(sys.stdin)
stock = analyzer_with("spacy", "en_core_web_lg")
patterns = analyzer_with("no_op", "none")
json.dump(
    {
        "rates": [[texts_a_second(each, *halves) for each in (stock, patterns)] for halves in job["rates"]],
        "analyze": [analyze(stock, request) for request in job["analyze"]],
        "anonymize": [anonymize(request) for request in job["anonymize"]],
        "deanonymize": [deanonymize(request) for request in job["deanonymize"]],
    },
    sys.stdout,
)
