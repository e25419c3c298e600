<View className="pit">
  <Style>
    .pit { display: flex; flex-wrap: wrap; gap: 24px; }
    .pit-photo { flex: 3 1 380px; min-width: 0; }
    .pit-form { flex: 2 1 260px; }
  </Style>
  <View className="pit-photo">
    <!-- The zoom buttons would take Shift+1 and Shift+2. By default, a small picture is enlarged past its frame. -->
    <Image name="photo" value="$photo" defaultZoom="auto" zoom="true" zoomControl="false" maxWidth="100%" maxHeight="78vh"/>
  </View>
  <View className="pit-form">
    <Header value="$heading" size="4"/>
    <PolygonLabels name="horizons" toName="photo" value="$options" opacity="0.12" strokeWidth="2" pointSize="large"/>
    <Header value="Or paint with the brush (Shift + key)" size="5"/>
    <BrushLabels name="strokes" toName="photo" value="$brush_options"/>
    <Header value="No horizons to give?" size="5"/>
    <Choices name="label" toName="photo" value="$verdicts" choice="single" showInline="true"/>
    <Header value="Note to the surveyor" size="5"/>
    <TextArea name="note" toName="photo" rows="2" maxSubmissions="1" editable="true" showSubmitButton="false"/>
    <Text name="answers" value="$answers" selectionEnabled="false"/>
  </View>
</View>
